"""The README and the manual: their examples run, and what they name exists."""

import pkgutil
import re
import shutil
import tomllib
from functools import partial

import pytest

from otif.records.recipe import Recipe
from otif.records.scene import Scene
from otif.simulate.traffic import simulate_traffic
from tests.manual import reader
from tests.manual.commands import OTIF, commands_in, options_of, subcommand
from tests.manual.markdown import PAGES, ROOT, Page

SAMPLES = ("text", "csv", "json")
# A page that writes one of these itself starts without it.
WRITES = {"run": r"""(-o |out=")run(?![\w/-])""", "scene.toml": r"propose_scene\(.*\Wscene.toml"}

each_page = partial(pytest.mark.parametrize, "page", ids=lambda page: page.name)


def examples(page):
    return [block for block in page.blocks if block.is_run and block.language in ("sh", "python")]


def compiled(page, block, code):
    """A traceback then shows the line of the page."""
    return compile("\n" * block.line + code, page.path, "exec")


@pytest.fixture(scope="module")
def traffic():
    return simulate_traffic(30, (1280, 720), fps=5, seed=1, per_minute=60)


@pytest.fixture(scope="module")
def files(traffic, detector_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    with reader.stand_ins(tmp_path_factory.mktemp("recipes"), detector_file):
        reader.write_files(folder, traffic)
    return folder


@each_page([page for page in PAGES if examples(page)])
def test_the_examples_run_in_order(page, files, traffic, detector_file, tmp_path_factory, monkeypatch):
    all_code = "".join(block.text for block in examples(page))
    written = shutil.ignore_patterns(*(name for name, sign in WRITES.items() if re.search(sign, all_code)))
    monkeypatch.chdir(shutil.copytree(files, tmp_path_factory.mktemp("page") / "work", ignore=written))
    if "utdf" in all_code:
        reader.lengthen_the_run(traffic)
    variables = reader.variables(traffic)
    with reader.stand_ins(tmp_path_factory.mktemp("recipes"), detector_file):
        for block in examples(page):
            code = reader.with_local_addresses(block.text)
            if block.language == "python":
                exec(compiled(page, block, code), variables)
                continue
            for command in commands_in(code):
                print(f"{page.name}:{block.line}:", command.program, *command.arguments)  # noqa: T201
                command.run()


@each_page(PAGES)
def test_every_block_is_well_formed_even_if_it_cannot_run_here(page):
    for block in page.blocks:
        assert block.language in ("sh", "python", "toml", *SAMPLES), f"line {block.line} names no language"
        if block.language == "python":
            compiled(page, block, block.text)
        for command in commands_in(block.text) if block.language == "sh" else ():
            if command.program == "otif":
                command.parse()


@each_page(PAGES)
def test_scenes_and_recipes_load(page):
    """A page's later scenes are parts of its first."""
    first = {}
    for fields in (tomllib.loads(block.text) for block in page.blocks if block.language == "toml"):
        if fields.keys() & {"onnx", "hub"}:
            Recipe.model_validate(fields)
        else:
            first = first or fields
            Scene.model_validate({"lines": first.get("lines", ()), **fields})


@each_page(PAGES)
def test_links_lead_somewhere(page):
    for link in (link for link in page.links if "://" not in link):
        name, _, anchor = link.partition("#")
        target = (page.path.parent / name).resolve() if name else page.path
        assert target.exists(), link
        assert not anchor or anchor in Page(target).anchors, link


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert {page.name for page in others} <= {link.partition("#")[0] for link in readme.links}


@each_page(PAGES)
def test_the_commands_options_names_and_files_in_the_text_exist(page):
    for span in page.code_spans:
        words = span.split()
        if words[0] == "otif" or words[0].startswith("--"):
            command = subcommand(words[1:])[0] if words[0] == "otif" else OTIF
            assert {word for word in words if word.startswith("--")} <= options_of(command), span
        if name := re.match(r"otif(\.\w+)+(?=\(|$)", span):
            assert name[0] == "otif.span" or pkgutil.resolve_name(name[0])  # The first is a key in Parquet.
        for path in re.findall(r"(?<![\w/])(?:otif|csrc|tests|bench|examples|docs)/[a-z_][\w/.*-]*", span):
            assert any(ROOT.glob(path)), span
