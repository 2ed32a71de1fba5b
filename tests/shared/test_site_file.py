import pytest

from shared.files import BadFile
from shared.site_file import read_site
from tests.support.programs import ROOT

HOOK = "hooks:\n  - name: a\n    when: before\n"
URL = f"{HOOK}    url: https://x.example/SECRET\n"


def test_the_example_needs_its_setting_only_where_hooks_are_called():
    example = ROOT / "examples/site.yaml"

    assert [hook.host for hook in read_site(example).hooks][1:] == ["api.github.com", "dev.azure.com"]
    with pytest.raises(BadFile, match=r"line 18: hooks.1: .* GITHUB_DISPATCH_TOKEN, which is not set"):
        read_site(example, {})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("hook: []", "line 1: hook: there is no such field. There are: hooks"),
        (HOOK, "line 2: hooks.0.url: Field required"),
        (URL.replace("before", "first"), "line 3: hooks.0.when"),
        (f"{HOOK}    url: x.example/SECRET", "line 4: hooks.0.url: must be an http or https URL"),
        (
            f"{HOOK}    url: https://x.example${{ticket}}/SECRET",
            "line 4: hooks.0.url: only a setting can stand in the host",
        ),
        (f"{HOOK}    url: ${{setting:URL}}${{ticket}}", "only a setting can stand in the host"),
        (f"{URL}    body: {{a: ['${{tikket}}']}}", "line 5: hooks.0.body: ${tikket} stands for nothing"),
        (f"{URL}    body: '${{run SECRET'", "line 5: hooks.0.body: a `${` stands for nothing"),
        (f"{URL}    body:", "line 5: hooks.0.body: it is empty"),
        (f"{URL}    headers: {{Idempotency-Key: SECRET}}", "the app sets Idempotency-Key itself"),
        (
            f'{URL}    headers: {{A: "SECRET\\nB: c"}}',
            "line 5: hooks.0.headers: the value of A must be ASCII on one line",
        ),
        (f"{URL.replace('https', 'http')}    audience: api://x", "line 2: hooks.0: a token is sent over https only"),
        (f"{URL}    headers: {{Authorization:Bearer SECRET}}", "line 5: hooks.0.headers: "),
        (f"{URL}    headers:\n      Key: !SECRET", "line 6: not valid YAML"),
        ("notify: [{url: mailtos://app:pw,SECRET@host}]", "line 1: notify.0: there is no such field"),
        (
            f"{URL}    secret: 1\n    secret: 2".replace("secret", "SECRET"),
            "line 6: not valid YAML: the key given there",
        ),
        (f"{URL}    url: again", "line 5: not valid YAML: the key 'url' appears twice"),
        (f"{URL}    tags: {{env=prod}}", "line 5: hooks.0.tags: 'env=prod' is read as a name without a value"),
        (f"{URL}    timeout_minutes: 0", "line 5: hooks.0.timeout_minutes"),
        (f"{URL}    runbooks: [vnet]", "line 5: hooks.0.runbooks: there is no runbook 'vnet'"),
        (f"{URL}    runbooks:", "line 5: hooks.0.runbooks: it is empty"),
        (URL + URL.removeprefix("hooks:\n"), "line 5: hooks.1.name: there is another hook called a"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_field_and_without_any_secret(tmp_path, text, said):
    (path := tmp_path / "site.yaml").write_text(text)

    with pytest.raises(BadFile) as refusal:
        read_site(path)

    assert (said in str(refusal.value), "SECRET" in str(refusal.value)) == (True, False), refusal.value


def test_a_tag_that_yaml_takes_for_a_flag_matches_as_it_was_written(tmp_path):
    (path := tmp_path / "site.yaml").write_text(f"{URL}    tags: {{Live: True}}")

    assert [len(read_site(path).hooks_for("any", {"live": value})) for value in ("True", "False")] == [1, 0]
