"""Rebuilds docs/bugs.md and the index that ships in the package, from the BUG and SOURCE lines of the cases."""

import json
from pathlib import Path

from passlab.model.codec import encode
from passlab.model.files import write_file
from passlab.model.known_bugs import INDEX
from passlab.report import bug_list, known

root = Path(__file__).resolve().parent.parent
entries = ",\n".join(json.dumps(encode(each)) for each in known.collect(root))
write_file(root / "passlab" / "model" / INDEX, f"[\n{entries}\n]\n")
write_file(root / "docs" / "bugs.md", bug_list.page(root))
