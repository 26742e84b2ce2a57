"""The shop that the Python apps serve. Its database is a file."""

from pathlib import Path

LEDGER = Path(__file__).with_name("refunds.txt")


def get_order(order_id: str) -> dict:
    return {"id": order_id, "state": "delivered", "total": 10}


def refund(order_id: str, amount: float) -> dict:
    pay(order_id, amount)
    return {"refunded": amount}


def pay(order_id: str, amount: float) -> None:
    with LEDGER.open("a") as ledger:
        ledger.write(f"{order_id} {amount}\n")


def refunds() -> list[str]:
    return LEDGER.read_text().splitlines() if LEDGER.exists() else []
