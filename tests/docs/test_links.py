"""Every relative link of the manual leads to a file and a heading, and the README to every page."""
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """GitHub's names for the headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Yields the text, the file and the anchor of each relative link."""
    for link in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def broken_links(page):
    return [link for link, file, anchor in links(page)
            if not file.exists() or (anchor and anchor not in anchors(file))]


def test_no_link_is_broken():
    pages = [README, *ROOT.glob("docs/**/*.md")]
    assert [f"{page.name}: {link}" for page in pages for link in broken_links(page)] == []


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/*.md")) - {file for _, file, _ in links(README)} == set()


def test_a_lost_file_or_heading_is_noticed(tmp_path):
    (tmp_path / "b.md").write_text("## `--corpus DIR`\n```sh\n# comment\n```\n")
    page = tmp_path / "a.md"
    page.write_text("# Top\n[`a`](#top) [b](b.md#--corpus-dir) `f[i](x)`\n"
                    "[c](c.md) [d](b.md#comment) [`e`](#end)\n")
    assert broken_links(page) == ["c.md", "b.md#comment", "#end"]
