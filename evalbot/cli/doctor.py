import click

from evalbot.cli import flags, process, reading


@click.command("doctor")
@flags.json_flag
def command(as_json: bool) -> int:
    """Say what is missing in the keys, models, Docker and GitHub's set-up, and how to mend it.

    It sends each model one request of a few tokens. With GITHUB_TOKEN, it reads the repository's
    settings too.
    """
    from evalbot.commands.doctor import diagnose
    from evalbot.commands.doctor.workflows import status_of
    from evalbot.commands.invocation import options_from
    from evalbot.forges.github.set_up import examine_settings
    from evalbot.report.diagnosis import diagnosis_text

    options = options_from(cache=False)
    with flags.open_repository() as repository:
        diagnosis = process.complete(diagnose(repository, options))
        examine_settings(diagnosis, repository, status_of(repository), options.environ)
    reading.say(diagnosis, as_json, diagnosis_text)
    return diagnosis.exit_code
