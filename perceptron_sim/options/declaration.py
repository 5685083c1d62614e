"""Declares options as dataclass fields, and derives keyword interfaces from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from functools import wraps
from inspect import Parameter, cleandoc, signature
from textwrap import fill
from typing import Any, Self

from .value_types import TEXT, ValueType


@dataclass(frozen=True)
class OptionSpec:
    """The declaration of one option.

    Attributes
    ----------
    help
        The description, for ``--help`` and docstrings. It names other options in backticks.
    metavar
        The placeholder for the value in ``--help``.
    default_text
        The default as the help states it, where it is decided later and ``default`` is None.
    short_flag
        A one-letter alias, such as ``-o``.
    python_only
        Whether the command line omits the option.
    """

    help: str
    value_type: ValueType
    metavar: str | None
    default: Any = None
    default_text: str | None = None
    required: bool = False
    short_flag: str | None = None
    python_only: bool = False


def declare_option(
    help: str, value_type: ValueType = TEXT, metavar: str | None = None, **attributes: Any
) -> Any:
    """Return a dataclass field for an option. The arguments are those of :class:`OptionSpec`."""
    spec = OptionSpec(help, value_type, metavar, **attributes)
    return field(default=spec.default, metadata={"spec": spec})


def include_options(group: type[Options]) -> Any:
    """Return a dataclass field for a nested ``group``, whose options become keywords too."""
    return field(default_factory=group, metadata={"group": group})


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base class of option groups. Construction parses each value that is set.

    A subclass checks combinations of options in :meth:`validate`.
    """

    def __post_init__(self) -> None:
        for name, spec in self._get_own_specs().items():
            value = getattr(self, name)
            if value is not None or spec.default is not None:
                object.__setattr__(self, name, spec.value_type.parse(value, name))
        self.validate()

    def validate(self) -> None:
        """Raise ``ValueError`` if the parsed options conflict."""

    @classmethod
    def get_specs(cls) -> dict[str, OptionSpec]:
        """Return the declaration of each keyword, including those of nested groups.

        An option of the class itself overrides a nested one of the same name.
        """
        specs: dict[str, OptionSpec] = {}
        for group in cls._get_groups().values():
            specs |= group.get_specs()
        return specs | cls._get_own_specs()

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """Construct the options and their nested groups from flat ``keywords``."""
        check_keywords(cls.__name__, keywords, cls.get_specs())
        values = {name: keywords.pop(name) for name in cls._get_own_specs() if name in keywords}
        for field_name, group in cls._get_groups().items():
            specs = group.get_specs()
            values[field_name] = group.from_keywords(
                **{name: value for name, value in keywords.items() if name in specs}
            )
        return cls(**values)

    def list_non_default(self) -> list[str]:
        """Return the names of the fields whose values differ from their defaults."""
        defaults = vars(type(self)())
        return [name for name, value in vars(self).items() if value != defaults[name]]

    @classmethod
    def _get_own_specs(cls) -> dict[str, OptionSpec]:
        return {f.name: f.metadata["spec"] for f in fields(cls) if "spec" in f.metadata}

    @classmethod
    def _get_groups(cls) -> dict[str, type[Options]]:
        return {f.name: f.metadata["group"] for f in fields(cls) if "group" in f.metadata}


def check_keywords(caller: str, keywords: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    """Raise ``TypeError`` for a keyword that is not ``known``, and suggest the closest one."""
    for name in keywords:
        if name not in known:
            matches = get_close_matches(name, known, n=1)
            hint = f". Did you mean {matches[0]!r}?" if matches else ""
            raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}{hint}")


def build_parameters(specs: Mapping[str, OptionSpec]) -> list[Parameter]:
    """Return a keyword-only parameter for each option."""
    return [
        Parameter(
            name, Parameter.KEYWORD_ONLY, default=Parameter.empty if spec.required else spec.default
        )
        for name, spec in specs.items()
    ]


def document_options(docstring: str | None, specs: Mapping[str, OptionSpec]) -> str:
    """Return ``docstring`` with a NumPy-style entry for each option in place of ``{options}``."""
    lines = []
    for name, spec in specs.items():
        default = "required" if spec.required else f"default: {spec.default_text or spec.default}"
        lines.append(f"{name} : {spec.value_type.description}, {default}")
        lines.append(fill(spec.help, 96, initial_indent="    ", subsequent_indent="    "))
    return cleandoc(docstring or "").replace("{options}", "\n".join(lines))


def accept_options[R](group: type[Options]) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Decorate ``function(..., *, options)`` to take the options of ``group`` as keywords.

    The signature and the docstring of the result list each option.
    """

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        specs, original = group.get_specs(), signature(function)
        parameters = [p for p in original.parameters.values() if p.name != "options"]
        public = original.replace(parameters=[*parameters, *build_parameters(specs)])

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> R:
            check_keywords(function.__name__, keywords, public.parameters)
            given = public.bind(*arguments, **keywords).arguments
            values = {name: given.pop(name) for name in specs if name in given}
            return function(**given, options=group.from_keywords(**values))

        call.__signature__ = public  # type: ignore[attr-defined]
        call.__doc__ = document_options(function.__doc__, specs)
        return call

    return decorate
