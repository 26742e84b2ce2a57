"""Tells the masker of every credential that the settings give or name, used or not."""

import re
from urllib.parse import parse_qsl

from evalbot.privacy.known import KNOWN, Secrets
from evalbot.spec.egress import Address, addresses_in
from evalbot.spec.settings import Http, Model, Settings
from evalbot.values import to_json

_VARIABLE = re.compile(r"""\benv(?:\.get\(|\[|\.)\W{0,3}(\w+)""")


def note_credentials(settings: Settings) -> None:
    for model in settings.models.values():
        KNOWN.update(written_in(model))
        for variable in model.key_variables:
            KNOWN.add_named(variable)
    for service in _services(settings):
        KNOWN.update(written_in(service))
    for variable in variables_of_tools(settings):
        KNOWN.add_named(variable)


def variables_of_tools(settings: Settings) -> list[str]:
    """Those that the templates in `tools` and `egress` read."""
    texts = (to_json(service.written()) for service in _services(settings))
    return [variable for text in texts for variable in _VARIABLE.findall(text)]


def _services(settings: Settings) -> list[Http | Address]:
    declared = [tool.http for tool in settings.tools.values() if tool.http]
    return [*declared, *addresses_in(settings.egress)]


def written_in(service: Model | Http | Address) -> Secrets:
    """The credentials that stand in its address, headers and query."""
    if isinstance(service, Model):
        url, fields = service.base_url or "", service.headers
    else:
        url = service.url
        fields = service.headers | (service.query if isinstance(service.query, dict) else {})
    secrets = Secrets()
    for name, value in [*parse_qsl(url.partition("?")[2]), *fields.items()]:
        # What a tool's template makes of its arguments is the step's own data.
        if isinstance(value, str) and (isinstance(service, Model) or "{{" not in value):
            secrets.add_header(name, value)
    return secrets
