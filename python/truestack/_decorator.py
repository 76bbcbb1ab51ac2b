"""Wraps a function in a context. Recordings leave out this file's frames, not their callees."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, ContextManager, TypeVar, cast

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


def wrap(function: Decorated, context: ContextManager[object]) -> Decorated:
    """For a coroutine or a generator, the context spans its run and not just its creation."""
    if inspect.isasyncgenfunction(function):
        raise TypeError("an async generator can't be decorated. Use a with block inside it.")

    async def awaiting(*arguments: Any, **keywords: Any) -> Any:
        with context:
            return await function(*arguments, **keywords)

    def generating(*arguments: Any, **keywords: Any) -> Any:
        with context:
            return (yield from function(*arguments, **keywords))

    def calling(*arguments: Any, **keywords: Any) -> Any:
        with context:
            return function(*arguments, **keywords)

    wrapper: Callable[..., Any] = calling
    if inspect.iscoroutinefunction(function):
        wrapper = awaiting
    elif inspect.isgeneratorfunction(function):
        wrapper = generating
    return cast(Decorated, functools.wraps(function)(wrapper))
