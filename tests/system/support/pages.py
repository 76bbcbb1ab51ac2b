"""What is inside a page, without a browser."""

import base64
import gzip
import re
from pathlib import Path


def payload_of(path):
    text = re.search(r'id="payload">([^<]*)<', Path(path).read_text(encoding="utf-8"))[1]
    return gzip.decompress(base64.b64decode(text))
