"""Write the values of a YAML file back as a file that `Document` reads as the same values."""

from typing import Any

import yaml

from provision.common.schema.document import Unquoted


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _unquoted(dumper: yaml.SafeDumper, text: Unquoted) -> yaml.Node:
    # With the tag that the bare text has anyway, PyYAML adds no quotes.
    tag = dumper.resolve(yaml.ScalarNode, text, (True, False))
    return dumper.represent_scalar(tag, str(text))


def _mapping(dumper: yaml.SafeDumper, keys: dict[str, Any]) -> yaml.Node:
    pairs = [(Unquoted(key), value) for key, value in keys.items()]
    return dumper.represent_mapping("tag:yaml.org,2002:map", pairs)


def _quoted(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else "'")


_Dumper.add_representer(Unquoted, _unquoted)
_Dumper.add_representer(str, _quoted)
_Dumper.add_representer(dict, _mapping)


def dumped(data: Any) -> bytes:
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 1_000_000}
    return str(yaml.dump(data, Dumper=_Dumper, **options)).encode()
