"""A rough guess at what a request will use, made without sending it."""

from evalbot.models.conversation import Request
from evalbot.models.prices import tariff_of
from evalbot.models.tokens import Tokens
from evalbot.models.wire import to_call
from evalbot.results import Usage

TYPICAL_OUTPUT = 500


def estimate(request: Request) -> Usage:
    call = to_call(request)
    tokens = Tokens(call.guessed_input, min(call.output_cap or TYPICAL_OUTPUT, TYPICAL_OUTPUT))
    tariff = tariff_of(request.model)
    return Usage(
        turns=1,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cost_usd=tariff(tokens) if tariff else None,
    )
