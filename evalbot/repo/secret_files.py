"""The files that no sandbox is given: those that git does not track, and that look like secrets."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

from evalbot.repo.version import LINK, BadFile, Version

WHY_LEFT_OUT = "it looks like a secret, and git does not track it; `git add` it if it is none"

_NAMES = r"""(?x)
    \.env.* | .+\.env | \.dev\.vars.* | \.flaskenv | \.secrets?
    | id_(rsa|dsa|ecdsa|ed25519).* | kubeconfig
    | [._]netrc | \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|my\.cnf|boto|s3cfg|dockercfg)
    | .+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|ovpn|tfvars|tfstate(\.backup)?)
    """
_FOLDERS = {".ssh", ".aws", ".azure", ".gnupg", ".kube", ".secrets"}

# These count only for data, as `secrets.py` and `credentials/index.ts` are sources.
_DATA = r"|\.(json|ya?ml|toml|ini|cfg|conf|properties|xml|txt|csv|pickle)"
_DATA_FOLDERS = {"secrets", "credentials"}
_DATA_STEMS = r"""(?x)
    (.*[._-])? (secrets? | credentials? | creds | (api|access|private)[_-]?keys?) (\..+)?
    | .*service[_-]?account.* | client_secret.* | \.?(keys? | token | passwords?)
    """
# A deploy key or a cloud account's key file may have any name.
_PRIVATE_KEY = rb"-----BEGIN [A-Z ]*PRIVATE KEY"
_LARGEST_KEY_FILE = 2**14


def is_secret_file(version: Version, path: str) -> bool:
    """What is committed is no secret from the code beside it, and is the same on every machine."""
    if version.is_tracked(path):
        return False
    place = PurePosixPath(path.lower())
    folders = place.parts[:-1]
    if re.fullmatch(_NAMES, place.name) or _FOLDERS.intersection(folders):
        return True
    if not re.fullmatch(_DATA, place.suffix):
        return False
    if re.fullmatch(_DATA_STEMS, place.stem) or _DATA_FOLDERS.intersection(folders):
        return True
    if version.modes().get(path) != LINK and version.size_of(path) <= _LARGEST_KEY_FILE:
        # Whoever copies an unreadable file reports it.
        with suppress(BadFile):
            return bool(re.search(_PRIVATE_KEY, version.read(path)))
    return False
