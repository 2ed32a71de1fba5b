import json

import pytest
import yaml

from aks_cutover.simulator.world_file import read_world
from shared import files
from shared.files import BadFile, read_document, read_text
from tests.support.worlds import CLUSTER, Shop

WORLD = Shop().document
AS_JSON, AS_YAML = json.dumps(WORLD, indent=2), yaml.safe_dump(WORLD)


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mark.json", "\ufeff" + AS_JSON.replace("\n", "\r\n")),
        ("powershell.json", AS_JSON.encode("utf-16")),
        ("tabs.txt", json.dumps(WORLD, indent="\t")),
        ("mark.yaml", "\ufeff" + AS_YAML.replace("\n", "\r\n")),
        ("powershell.yml", AS_YAML.encode("utf-16")),
        ("framed.yaml", f"# Ours\n---\n{AS_YAML}...\n"),
        ("flow", yaml.safe_dump(WORLD, default_flow_style=True)),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_world_reads_the_same_however_it_was_saved(saved, name, content):
    assert read_world(saved(name, content)) == Shop().file()


NAMES = [
    "rg-münchen",
    "Produção",
    "Søren\u2019s \u2013 prod €",
    "Données",
    "Åre",
    "ñ",
    "Größe ÄÖÜ",
    "Groß",
    "€5",
    "RG-KÖLN",
    "Þórður",
    "rg-çà",
    "ŠKODA",
    "# charset=cp1252 é",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_is_read_as_it_was_written(saved, encoding):
    wider = ["本番", "Прод", "Łódź", "ok 😀", "✅", "a → b", "Čeněk", "a\u200bb"]
    for name in NAMES if encoding == "cp1252" else NAMES + wider:
        for text in (f"{name}/web\n", f"name: {name}\n", f"Name;Subscription\r\nweb;{name}\r\n", f"{AS_YAML}# {name}"):
            assert read_text(saved("a.txt", text.encode(encoding))) == text


def test_yaml_leaves_times_dates_and_versions_as_text(saved):
    path = saved("a.yaml", "{at: 22:00, on: 2030-01-01, country: no, version: 1.30, id: 007, count: 3, off: false}")

    texts = {"at": "22:00", "on": "2030-01-01", "country": "no", "version": "1.30", "id": "007"}
    assert read_document(path) == texts | {"count": 3, "off": False}


def test_aliases_and_merges_may_be_used_in_moderation(saved):
    path = saved("a.yaml", "one: &pool {count: 3, mode: User}\ntwo: {<<: *pool, count: 4}")

    assert read_document(path)["two"] == {"count": 4, "mode": "User"}


def bomb(reference):
    levels = [f"l{level}: &l{level} {reference(f'*l{level - 1}')}" for level in range(1, 12)]
    return "\n".join(["l0: &l0 {a: 1}", *levels])


def one_cluster(**properties):
    return json.dumps({"version": 1, "arm": [{"id": CLUSTER, "properties": properties}]})


BROKEN = {
    "empty.yaml": (" \n", "is empty"),
    "comment.yaml": ("# nothing yet\n", "a world is an object"),
    "cut-short.json": ('{"version": 1,\n"arm": [', "line 2: not valid JSON"),
    "tabs.yaml": ("version: 1\narm:\n\t- id: a", "line 3: not valid YAML"),
    "picture.yaml": (bytes(range(256)), "is not text"),
    "code-page.json": ('{"team": "本番チーム"}'.encode("cp932"), "is not text in UTF-8"),
    "twice.json": ('{"version": 1, "arm": [], "arm": []}', "'arm' appears twice"),
    "twice.yaml": ("version: 1\narm: []\narm: []", "line 3: not valid YAML: the key 'arm' appears twice"),
    "deep.json": ("[" * 100_000, "nested more than 100 deep"),
    "deep.yaml": ("[" * 102 + "]" * 102, "nested more than 100 deep"),
    "circle.yaml": ("arm: &self [*self]", "its aliases"),
    "aliases.yaml": (bomb(lambda alias: f"[{', '.join([alias] * 9)}]"), "its aliases"),
    "merges.yaml": (bomb(lambda alias: f"{{<<: [{', '.join([alias] * 9)}]}}"), "its aliases"),
    "long-alias.yaml": (f"a: &a {'x' * 5000}\nb: [{'*a,' * 500}]", "its aliases"),
    "very-deep.yaml": ("[" * 200_000, "nest"),
    "python.yaml": ("version: !!python/name:os.getcwd", "not valid YAML"),
    "binary.yaml": ("version: !!binary aGk=", "which JSON cannot"),
    "later.json": ('{"version": 2, "arm": []}', "version"),
    "typo.json": ('{"version": 1, "arm": [], "kubernets": {}}', "kubernets: unknown field"),
    "no-id.json": ('{"version": 1, "arm": [{"name": "web"}]}', "arm[0].id"),
    "count.json": (one_cluster(agentPoolProfiles=[{"name": "a", "count": "many"}]), "agentPoolProfiles[0].count"),
    "orphan.json": ('{"version": 1, "arm": [], "kubernetes": {"web": []}}', "no cluster in `arm`"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_world_is_bad_input_with_the_file_and_the_cause(command, saved, name):
    content, cause = BROKEN[name]

    result = command("plan", "vnet-integration", "shop-prod", "--json", "--world", saved(name, content))

    assert (result.returncode, result.stdout) == (2, "")
    assert name in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize("arguments", [("survey", "vnet-integration"), ("snapshot", "shop-prod")])
def test_a_folder_is_not_a_world(command, tmp_path, arguments):
    result = command(*arguments, "--world", tmp_path)

    assert (result.returncode, result.stdout) == (2, "")
    assert "Is a directory" in result.stderr


def test_the_limits_are_exact(saved):
    nested = "[" * (files.MAX_DEPTH + 1) + "]" * (files.MAX_DEPTH + 1)
    assert json.dumps(read_document(saved("deep.json", nested))) == nested
    assert len(read_text(saved("full.txt", "a" * 1_000_000), max_bytes=1_000_000)) == 1_000_000
    with pytest.raises(BadFile, match="larger than 1 MB"):
        read_text(saved("over.txt", "a" * 1_000_001), max_bytes=1_000_000)
