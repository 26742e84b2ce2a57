import click

from evalbot.cli import reading


@click.command("view")
@reading.run_argument
def command(run: str) -> int:
    """Open a run's page in the browser; of a grid, with all its columns."""
    import webbrowser

    from evalbot.errors import UsageError
    from evalbot.report.html.gathering import page_of_stored
    from evalbot.storage import FOLDER, Storage

    with reading.open_history() as history:
        page = page_of_stored(history.find(run), history)
    storage = Storage(history.root / FOLDER)
    try:
        storage.write("view.html", page.encode())
    except OSError as error:
        raise UsageError(f"the page cannot be written: {error}") from None
    click.echo(address := (storage.root / "view.html").as_uri())
    webbrowser.open(address)
    return 0
