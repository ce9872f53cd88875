"""Arguments that several commands take."""

from typing import Annotated

import typer

Paths = Annotated[list[str] | None, typer.Argument(help="Case files, folders or ids. Default: the shipped cases.")]
Tier = Annotated[str, typer.Option(help="quick, standard or full; cumulative.")]
Where = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only cases with this property.")]
BackendOptions = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Passed to the backend.")]
