"""Command-line flags derived from the option models, so that each option is defined once."""

import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

from cyclopts import Group, Parameter, Token

from nearspan.core.options import Model, parse
from nearspan.errors import Mention, NearspanError, spell

Command = TypeVar("Command", bound=Callable[..., Any])


@dataclass(frozen=True)
class Flags(Generic[Model]):
    """A model's fields as `--prefix-field` flags."""

    model: type[Model]
    group: Group
    prefix: str = ""
    without: Collection[str] = ()

    def parameters(self) -> Iterator[inspect.Parameter]:
        for name, field in self.model.model_fields.items():
            if name in self.without:
                continue
            flag, kind = (self.prefix + name).replace("_", "-"), _flag_type(field.annotation)
            text = " ".join((field.description or "").split())
            text = re.sub(r"Null means (.*?)( or, over HTTP.*)?\.$", r"'none' means \1.", text)
            default = None if field.is_required() else field.default
            settings = Parameter(
                name=[f"-{flag}", f"--{flag}"] if len(flag) == 1 else f"--{flag}",
                help=f"{text} [default: {default}]" if default else text,
                group=self.group,
                negative=f"--{_negative(flag)}" if kind is bool and default is None else (),
                show_default=False,
                converter=_as_typed if kind is str else None,
                allow_leading_hyphen=name == "no_data",
            )
            annotation = Annotated[kind | None, settings]  # type: ignore[valid-type]
            yield inspect.Parameter(
                self.prefix + name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )

    def given(self, flags: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that the command line set."""
        names = (name for name in self.model.model_fields if name not in self.without)
        return {name: flags[self.prefix + name] for name in names if self.prefix + name in flags}

    def flag(self, option: Mention) -> str:
        """The flag that sets an option, with the value if one is named."""
        own = self.prefix if option.name in self.model.model_fields else ""
        name = ((f"{option.side}_" if option.side else own) + option.name).replace("_", "-")
        if option.value == "false":
            return f"--{_negative(name)}"
        flag = f"-{name}" if len(name) == 1 else f"--{name}"
        return flag if option.value in (None, "true") else f"{flag} {option.value}"

    def parse(self, flags: Mapping[str, Any], **defaults: Any) -> Model:
        with self.wording():
            return parse(self.model, defaults | self.given(flags))

    @contextmanager
    def wording(self) -> Iterator[None]:
        """Errors within name these flags, and not the bare options."""
        try:
            yield
        except NearspanError as error:
            raise type(error)(spell(error.template, self.flag)) from None


def _negative(flag: str) -> str:
    """The flag that sets a reading option to false: points-no-header for points-has-header."""
    side, _, name = flag.partition("-")
    return f"{side}-no-{name.removeprefix('has-')}"


def _as_typed(_: type, tokens: Sequence[Token]) -> str:
    """The word `none` means no column, and must not become the None that means a default."""
    return tokens[0].value


def _flag_type(annotation: Any) -> Any:
    """What cyclopts should convert to. Names stay text, since only the data tells a label from a position."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _flag_type(arguments[0])
    if origin in (Union, UnionType):
        kinds = [_flag_type(each) for each in arguments if each is not NoneType]
        return kinds[0] if len(kinds) == 1 else str
    return list[str] if origin is list else annotation if origin in (None, Literal) else str


def with_flags(*sets: Flags[Any]) -> Callable[[Command], Command]:
    """Give a command's `**flags` the signature that cyclopts reads."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        parameters += [parameter for each in sets for parameter in each.parameters()]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


def join_lists(words: Sequence[str]) -> list[str]:
    """The command's words, with numbers that were typed as `1, 2` and split by the shell as one again."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"(--[\w-]+=)?[\d.,]*\d, [\d.,]*\d,?", f"{joined[-1]} {word}"):
            joined[-1] += word
        else:
            joined.append(word)
    return joined
