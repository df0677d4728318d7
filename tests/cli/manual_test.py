"""The manual's links and paths lead somewhere, installed too, and it names every option that --help does."""

import re
import subprocess

from harness import BUILD, SOURCE, LockstepTest


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        found.append(anchor)
        yield anchor if found.count(anchor) == 1 else f"{anchor}-{found.count(anchor) - 1}"


def link_problems(root):
    """Follows every relative link from the README on."""
    problems, pages = [], [root / "README.md"]
    for page in pages:
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                problems.append(f"{page.name}: {link} leads nowhere")
            elif target.suffix == ".md" and target not in pages:
                pages.append(target)
    return problems + [
        f"no link leads to {page.name}" for page in root.glob("docs/*.md") if page not in pages
    ]


class Manual(LockstepTest):
    def test_every_link_resolves_and_every_page_is_reached(self):
        self.assertEqual(link_problems(SOURCE), [])

    def test_the_installed_manual_is_whole(self):
        install = ["cmake", "--install", BUILD, "--component", "manual", "--prefix", self.folder]
        subprocess.run(install, check=True, capture_output=True)
        self.assertEqual(link_problems(self.folder.resolve() / "share/doc/lockstep"), [])

    def test_every_source_path_that_it_names_exists(self):
        folders = "|".join(path.parent.name for path in SOURCE.glob("*/CMakeLists.txt")) + "|ci|docs|include"
        pages = [*SOURCE.glob("docs/*.md"), SOURCE / "README.md", SOURCE / "CONTRIBUTING.md"]
        for page in [*pages, *SOURCE.glob("*/README.md"), *SOURCE.glob("engine/*/README.md")]:
            for path in re.findall(rf"`((?:{folders})/[a-z\d_./-]*)[` ]", prose(page)):
                # d4r.md also names files of d4r's.
                self.assertTrue((SOURCE / path).exists() or page.name == "d4r.md", f"{page}: {path}")

    def test_each_kind_of_bad_link_is_noticed(self):
        (self.folder / "docs").mkdir()
        (self.folder / "README.md").write_text("[a](docs/a.md#its-name) [b](docs/b.md) [c](https://c)")
        (self.folder / "docs/a.md").write_text("# It's `name`\n[code](#code)\n```\n# code\n```\n")
        (self.folder / "docs/lost.md").write_text("[itself](lost.md)")
        self.assertEqual(
            link_problems(self.folder.resolve()),
            ["README.md: docs/b.md leads nowhere", "a.md: #code leads nowhere", "no link leads to lost.md"],
        )

    def options(self, *command):
        """Those of a command and of all below it."""
        text = self.lockstep(*command, "--help").stdout
        found = set(re.findall(r"^  (--[\w-]+)", text, re.M))
        for name in re.findall(r"^  ([a-z][a-z-]*)", text.partition("Subcommands:")[2], re.M):
            found |= self.options(*command, name)
        return found

    def test_the_page_of_commands_has_the_options_of_the_program(self):
        documented = set(re.findall(r"--[a-z][\w-]*", (SOURCE / "docs/commands.md").read_text()))
        self.assertEqual(documented - {"--help"}, self.options())
