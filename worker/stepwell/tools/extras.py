"""Optional dependencies."""

from importlib.util import find_spec

from stepwell.core.errors import DefinitionError


def require_extra(feature: str, module: str, extra: str) -> None:
    """Fail where `feature` is defined, without the cost of importing `module` there."""
    if find_spec(module) is None:
        raise DefinitionError(f"{feature} needs an extra. Run: pip install 'stepwell[{extra}]'")
