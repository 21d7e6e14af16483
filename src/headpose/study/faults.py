"""What pydantic found wrong with a value, in a user's words."""

import re
from typing import Any

from headpose.errors import suggest


def explain(fault: Any) -> str:
    value = fault["input"]
    match fault["type"]:
        case "value_error":
            return str(fault["ctx"]["error"])
        case "missing":
            return "this key is missing. Add it."
        case "literal_error" if choices := re.findall(r"'(.*?)'", fault["ctx"]["expected"]):
            return f'"{value}" is not a choice. {suggest(value, choices)}'
        case "string_pattern_mismatch":
            allowed = re.sub(r"[^a-z0-9_]+", "_", value.lower())
            return f'"{value}" is not a name. Use only a-z, 0-9 and _, as in "{allowed}".'
        case "model_type" | "dict_type":
            return f"{value!r} should be a mapping of keys to values."
        case "list_type":
            return f"{value!r} should be a list, as in [{value}]."
    return f"{value!r} is not possible. {fault['msg']}."
