import shutil
import subprocess
import sys

from tests.support.programs import ROOT, running


def test_set_up_says_how_to_get_a_browser_that_it_cannot_install(tmp_path):
    program = f"import sys; sys.path.insert(0, {str(ROOT / 'tools')!r}); import bootstrap; bootstrap.get_chromium()"

    with running(tmp_path / "log", sys.executable, "-c", program, PATH=str(tmp_path)) as process:
        assert process.wait() == 0

    assert "need `chromium` on PATH" in (tmp_path / "log").read_text()


def test_a_checkout_that_links_to_anothers_tools_does_not_rebuild_them(tmp_path):
    def builds(checkout):
        shutil.copytree(ROOT / "tools", checkout / "tools")
        program = "import bootstrap as b; b.once(b.TOOLS, 'it', 1, lambda: print('built'))"
        return subprocess.check_output([sys.executable, "-c", program], cwd=checkout / "tools", text=True) == "built\n"

    (tmp_path / "first/.tools").mkdir(parents=True)
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/.tools").symlink_to(tmp_path / "first/.tools")

    assert (builds(tmp_path / "first"), builds(tmp_path / "linked")) == (True, False)
    shutil.copytree(tmp_path / "first/.tools", tmp_path / "moved/.tools")
    assert builds(tmp_path / "moved")
