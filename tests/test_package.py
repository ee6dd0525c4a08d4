"""The public names, and the order in which folders may import one another."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import segcrf

FOLDERS = """base imaging io energy solvers sequence networks costs problem tasks tiled render batch
    editor napari cli"""
PACKAGE = Path(segcrf.__file__).parent


def test_public_names_load_and_are_documented():
    public = [getattr(home, name) for home in (segcrf, segcrf.tiled) for name in home.__all__]
    assert len(public) > 30
    assert [each for each in public if not each.__doc__] == []


def imports():
    """Return the package's modules that each of its files imports, in functions too."""
    files = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.glob("*/**/*.py")
    }
    files = {name.removesuffix(".__init__"): path for name, path in files.items()}
    public = {f"segcrf.{name}": getattr(segcrf, name).__module__ for name in segcrf.__all__}
    graph = {}
    for module, path in files.items():
        names = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "segcrf":
                names.add(f"segcrf.{node.attr}")
        graph[module] = {public.get(name, name) for name in names}
    return {module: names & files.keys() for module, names in graph.items()}


def test_a_folder_imports_only_from_those_before_it():
    def rank(module):
        return FOLDERS.split().index(module.split(".")[1])

    edges = [(module, other) for module, others in imports().items() for other in others]
    assert ("segcrf.batch.pipeline", "segcrf.tasks.refining.refine") in edges
    assert [edge for edge in edges if rank(edge[0]) < rank(edge[1])] == []


def test_no_files_import_each_other_in_a_circle():
    TopologicalSorter(imports()).prepare()  # raises CycleError, which lists the circle
