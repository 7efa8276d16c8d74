"""How cushim.Error pickles. A struct with handles refuses to, but an error must reach the parent
of a worker process whatever it holds. So its details go as bytes, and their handles as values."""

from typing import Any

from cushim._native import Error, Record


class Bytes:
    def __init__(self, record: Record) -> None:
        self.kind, self.data = type(record), bytes(record)

    def restore(self) -> Record:
        record = self.kind()
        memoryview(record)[:] = self.data
        return record


def reduce_error(error: Error) -> tuple[object, ...]:
    state = vars(error).copy()
    if "details" not in state:
        return type(error), error.args, state
    details = {
        name: Bytes(value) if isinstance(value, Record) else value
        for name, value in state.pop("details").items()
    }
    return restore_error, (type(error), error.args, details), state


def restore_error(kind: type[Error], args: tuple[object, ...], details: dict[str, Any]) -> Error:
    error = kind(*args)
    error.details = {
        name: value.restore() if isinstance(value, Bytes) else value
        for name, value in details.items()
    }
    return error
