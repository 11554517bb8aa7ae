"""What the pydantic models of configs, secrets and events have in common."""

import os
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

# A plugin would be shown every secret that is validated, and finding plugins slows each start.
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


class Validated(BaseModel):
    model_config: ClassVar[ConfigDict] = ConfigDict(
        defer_build=True,  # a run builds only the models that it uses
        hide_input_in_errors=True,
        protected_namespaces=(),
    )
