"""A small cache for what neighbouring tiles share."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """Keeps the last two values built. Threads wait for one builder, and a pickled copy starts empty."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Value] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def get(self, key: Hashable, build: Callable[[], Value]) -> Value:
        if (value := self._values.get(key)) is not None:
            return value
        with self._lock:
            if key not in self._values:
                if len(self._values) > 1:
                    del self._values[next(iter(self._values))]
                self._values[key] = build()
            return self._values[key]
