"""What the pydantic models of configs, secrets and events have in common."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Validated(BaseModel):
    model_config: ClassVar[ConfigDict] = ConfigDict(
        defer_build=True,  # a run builds only the models that it uses
        hide_input_in_errors=True,
        protected_namespaces=(),
    )
