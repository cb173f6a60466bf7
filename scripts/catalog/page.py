"""The table of `docs/packages.md`."""

from .recipes import Recipe
from .results import Record

MARK = "<!-- scripts/write-pages writes all that follows. -->\n"


def updated_page(page: str, recipes: dict[str, Recipe], record: Record) -> str:
    written_by_hand, _ = page.split(MARK)
    with_source = [recipe for recipe in recipes.values() if recipe.has_source]
    built = [recipe for recipe in with_source if record.passes_of(recipe)]
    lines = [
        f"{len(with_source)} recipes build from source. {len(built)} of them were built and tested.",
        "",
        "| Package | Description | Default | Built |",
        "|---|---|---|---|",
        *(row(recipe, record) for recipe in recipes.values()),
    ]
    return written_by_hand + MARK + "\n" + "\n".join(lines) + "\n"


def row(recipe: Recipe, record: Record) -> str:
    passes = record.passes_of(recipe)
    if recipe.has_source:
        default = recipe.default_version
        specs = [spec_that_passed(spec.removeprefix(recipe.name), result.version) for spec, result in passes.items()]
        built = ", ".join(specs) or "**not built**"
    else:
        default = "external"
        built = f"no source; prebuilt {next(iter(passes.values())).version} was tested" if passes else "no source"
    return f"| {recipe.name} | {recipe.keys['description']} | {default} | {built} |"


def spec_that_passed(rest_of_spec: str, version: str) -> str:
    words = [word for word in rest_of_spec.split() if not word.startswith("@")]
    return f"{version} `{' '.join(words)}`" if words else version
