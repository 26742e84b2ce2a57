"""Which nodes stand for a service, and which of their operations only write.

Whatever is not known to write needs a stub, since a made-up answer would pass for data.
"""

import re

from evalbot.n8n.node import Node
from evalbot.values import JsonObject, to_text

# Of n8n's own types, those that work on the items themselves.
_INSIDE = re.compile(
    r"set|noOp|code|function(Item)?|aiTransform|if|switch|filter|merge|wait|split(Out|InBatches)"
    r"|aggregate|sort|limit|summarize|itemLists|removeDuplicates|renameKeys|compareDatasets"
    r"|dateTime|crypto|jwt|totp|html(Extract)?|xml|markdown|editImage|iCal|readPDF|compression"
    r"|convertToFile|extractFromFile|spreadsheetFile|moveBinaryData|stopAndError|executionData"
    r"|evaluation|debugHelper|simulate|e2eTest|timeSaved"
)
_CONVERTERS = (
    *("compression", "editImage", "html", "htmlExtract", "iCal", "jwt", "markdown"),
    *("moveBinaryData", "readPDF", "spreadsheetFile", "totp"),
)
_DOCUMENTS = ("html", "ods", "rtf", "xls", "xlsx")
# Of types that are replayed otherwise: a parameter, and its values.
_STUBBED_WHERE = {
    "convertToFile": ("operation", (*_DOCUMENTS, "iCal")),
    "crypto": ("action", ("generate", "sign")),
    "extractFromFile": ("operation", (*_DOCUMENTS, "fromIcs", "pdf")),
    "wait": ("resume", ("form", "webhook")),
    "xml": ("mode", ("jsonToxml",)),
}
_AI_SERVICES = re.compile(r"ai\.(vectorStore\w+|openAiAssistant|mcpClient|chat)")
_VENDORS = ("ai.openAi", "ai.anthropic", "ai.googleGemini", "ai.ollama")

# n8n leaves the default operation out of the file. These types write where they name neither
# that nor a resource.
_WRITE_BY_DEFAULT = re.compile(
    r"asana|awsS(es|ns|qs)|clickUp|dataTable|discord|dropbox|emailSend|freshdesk|git(hub|lab)|gmail"
    r"|google(Calendar|Chat|Docs|Drive|Tasks)|gotify|hubspot|jira|kafka|line|linear|linkedIn"
    r"|mail(chimp|gun|jet)|matrix|mattermost|microsoft(OneDrive|Outlook|Sql|Teams)|mondayCom|mqtt"
    r"|mySql|nextCloud|notion|pipedrive|postgres|pushover|rabbitmq|rocketchat|salesforce|sendGrid"
    r"|signl4|slack|supabase|telegram|todoist|trello|twilio|twitter|vonage|whatsApp|wordpress"
    r"|writeBinaryFile|zendesk"
)
_OTHER_SERVICES = re.compile(
    r"airtable|awsS3|baserow|form|ftp|googleSheets|microsoftExcel|mongoDb|nocoDb|readWriteFile"
    r"|redis|s3"
)
# The other resources whose default operation writes.
_WRITING_RESOURCES = {
    "asana": ("subtask", "taskComment"),
    "discord": ("message",),
    "dropbox": ("folder",),
    "freshdesk": ("contact",),
    "github": ("file", "release", "review"),
    "gitlab": ("file", "release"),
    "gmail": ("message", "draft", "messageLabel"),
    "googleDrive": ("folder",),
    "googleSheets": ("spreadsheet",),
    "hubspot": ("contact", "company", "deal", "engagement", "ticket"),
    "jira": ("issueAttachment", "issueComment"),
    "linear": ("comment",),
    "mailjet": ("sms",),
    "microsoftTeams": ("channelMessage", "chatMessage", "task"),
    "mondayCom": ("boardColumn", "boardGroup", "boardItem"),
    "nextCloud": ("folder",),
    "notion": ("block", "databasePage"),
    "sendGrid": ("contact", "mail"),
    "slack": ("channel", "file", "reaction"),
    "telegram": ("callback",),
    "todoist": ("comment", "project"),
    "trello": ("board", "cardComment", "list"),
    "twilio": ("call",),
    "twitter": ("directMessage",),
    "wordpress": ("page", "user"),
    "zendesk": ("organization", "user"),
}
_WRITES = re.compile(
    r"(add|answer|append|archive|assign|change|clear|close|completion|copy|create|delete|edit"
    r"|insert|invite|label|mark|move|pin|post|publish|push|put|remove|rename|reply|send(?!AndWait)"
    r"|set|share|trash|unpin|update|upload|upsert|write)(?![a-z])"
)
_SQL_WRITES = re.compile(r"\s*(insert|update|delete|create|alter|drop|truncate)\s", re.I)
_SQL_ANSWERS = re.compile(r"\b(returning|output)\b|;\s*(select|with)\b", re.I)


def makes_media(node: Node) -> bool:
    """Whether it is a model vendor's node for something other than text, such as images."""
    return node.role in _VENDORS and node.get("resource", default="text") != "text"


def is_left_to_a_stub(node: Node) -> bool:
    """Whether only a library of n8n's, chance or a caller decides what it gives."""
    key, values = _STUBBED_WHERE.get(node.role, ("", ()))
    return node.role in _CONVERTERS or node.get(key) in values


def is_service(node: Node) -> bool:
    """A community node counts as one."""
    if node.role.startswith("ai."):
        return bool(_AI_SERVICES.fullmatch(node.role))
    return not (node.is_trigger or _INSIDE.fullmatch(node.role))


def only_writes(node: Node, parameters: JsonObject) -> bool:
    """A node of an unknown type that has no credentials may just transform its items."""
    if node.role.startswith("ai."):
        return parameters.get("mode") in ("insert", "update")
    by_default = bool(_WRITE_BY_DEFAULT.fullmatch(node.role))
    if not (by_default or _OTHER_SERVICES.fullmatch(node.role) or node.has_credentials):
        return False
    operation, resource = parameters.get("operation"), parameters.get("resource")
    if operation is None:
        return resource in _WRITING_RESOURCES.get(node.role, ()) if resource else by_default
    if operation == "executeQuery":
        query = to_text(parameters.get("query", ""))
        return bool(_SQL_WRITES.match(query) and not _SQL_ANSWERS.search(query))
    return bool(_WRITES.match(to_text(operation)))
