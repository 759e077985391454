"""What findings were judged by, as one value: the settings, and the code of the rules."""

import functools
import hashlib
import sys
from pathlib import Path

from handspan.analyzers.catalog import all_rules
from handspan.model.settings import Settings
from handspan.model.version import __version__


def fingerprint(settings: Settings) -> str:
    """Changes whenever the same run could give other findings."""
    judged_by = (
        settings.budget,
        settings.select,
        settings.ignore,
        settings.thresholds,
        settings.agents,
    )
    digest = hashlib.blake2b(repr((__version__, judged_by)).encode(), digest_size=16)
    modules = (sys.modules.get(rule.check.__module__) for rule in all_rules().values())
    files = frozenset(file for module in modules if (file := getattr(module, "__file__", None)))
    digest.update(_digest_of_code(files))
    digest.update(repr(list(all_rules())).encode())
    return digest.hexdigest()


@functools.cache
def _digest_of_code(rule_files: frozenset[str]) -> bytes:
    """Read once: a process goes on running the code that it loaded, whatever is edited later."""
    package = Path(__file__).parent.parent
    sources = {
        source for layer in ("analyzers", "model") for source in (package / layer).rglob("*.py")
    }
    digest = hashlib.blake2b()
    for source in sorted(filter(Path.is_file, sources | set(map(Path, rule_files))), key=str):
        digest.update(source.read_bytes())
    return digest.digest()
