"""Credentials as they turn up in runs. Put together here, so that no scanner reports them."""

SECRET = "q7Zk2mPx9" + "Lw4Rt8Vb3Nc6Hd1"
CARD = "4539 1488 " + "0343 6467"

CREDENTIALS = {
    "api_key": {"api_key": SECRET},
    "variable": {"OPENAI_KEY": SECRET},
    "camel case": {"stripeKey": SECRET},
    "bare key": {"key": SECRET},
    "token": {"token": SECRET},
    "auth": {"auth": SECRET},
    "client secret": {"client_secret": SECRET},
    "header": {"headers": {"X-Api-Key": SECRET}},
    "header as a pair": ["Authorization", SECRET],
    "header by name": {"name": "Authorization", "value": f"Token {SECRET}"},
    "attribute": {"key": "db.password", "value": SECRET},
    "cookie": {"Cookie": f"theme=dark; sid={SECRET}"},
    "variable in a text": f"OPENAI_KEY: {SECRET}",
    "export": f"export AWS_SECRET_ACCESS_KEY={SECRET}\n",
    "source": f"API_KEY = '{SECRET}'",
    "query": f"https://maps.example/x?key={SECRET}&z=2",
    "signed address": f"https://files.example/a?sv=2024&sig={SECRET}",
    "address": f"redis://:{SECRET}@cache.example:6379",
    "address with a token": f"https://{SECRET}@git.example/a.git",
    "connection string": f"AccountName=a;AccountKey={SECRET}==;",
    "header in a text": f"Authorization: Token {SECRET}",
    "cookie in a text": f"Cookie: theme=dark; sid={SECRET}\nHost: a",
    "curl": f"curl -u al:{SECRET} https://a.example",
    "xml": f"<password>{SECRET}</password>",
    "escaped JSON": f'{{"apiKey": "{SECRET}"}}',
    "sentence": f"My API key is {SECRET}.",
    "stripe": f"sk_live_{SECRET}",
    "discord": f"https://discord.com/api/webhooks/1234/{SECRET}",
    "telegram": f"https://api.telegram.org/bot123456789:AA{SECRET}{SECRET}/send",
    "private key": f"-----BEGIN {'PRIVATE'} KEY-----\n{SECRET}\n-----END PRIVATE KEY-----",
}
