"""The page of --report, opened from file:// in a real browser: Chromium, or the one in LOCKSTEP_BROWSER."""

import json
import math
import os
import struct
import unittest
from pathlib import Path

from harness import CORPORA, CPU, UPSCALER
from samples import FAULTY, MARKUP, ReportTest, skip_all

try:
    import browser
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.remote.webelement import WebElement
    from selenium.webdriver.support.ui import Select
except ImportError as missing:
    skip_all(f"Python has no {missing.name}")
BROWSER = os.environ.get("LOCKSTEP_BROWSER", "chromium")
if not all(browser.programs(BROWSER)):
    skip_all(f"{BROWSER} and its driver are not both installed")

BRIGHTEST_HEAT = [255, 235, 130]
CYAN = [0, 255, 255]
DILATION = (*FAULTY, "--kernel", "dilate_motion")
NAN = 0x7E00


def halves(
    width: int, height: int, changes: dict[tuple[int, int, int], int]
) -> tuple[bytes, bytes, str, str]:
    """The arguments of comparison_of() for a grey RG image, and one with other bits at (x, y, channel)."""
    golden = struct.pack("<2e", 0.5, 0.5) * (width * height)
    actual = bytearray(golden)
    for (x, y, channel), bits in changes.items():
        struct.pack_into("<H", actual, 4 * (y * width + x) + 2 * channel, bits)
    return golden, bytes(actual), "rg16f", f"{width}x{height}"


class PageTest(ReportTest):
    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = browser.start(BROWSER)
        cls.addClassCleanup(cls.browser.quit)

    def tearDown(self) -> None:
        self.assertEqual(self.browser.execute_script("return window.errors ?? []"), [])
        if BROWSER == "chromium":  # Only its driver gives the console, and so what failed while loading.
            self.assertEqual([one for one in self.browser.get_log("browser") if one["level"] == "SEVERE"], [])

    def open(self, *arguments: object, code: int = 1) -> None:
        self.lockstep(*arguments, "--report", self.folder / "report", code=code)
        self.visit()

    def visit(self, address: str = "") -> None:
        self.browser.get("about:blank")
        self.browser.get((self.folder / "report/index.html").as_uri() + address)
        self.browser.execute_script("window.errors = []; window.onerror = (text) => window.errors.push(text)")
        browser.settle(self.browser)

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
        return self.browser.execute_script(script, selector)

    def press(self, *keys: str) -> None:
        self.perform(ActionChains(self.browser).send_keys(*keys))

    def at_cell(self, row: str, frame: int) -> ActionChains:
        """Actions that start at a cell of the grid."""
        data = (self.folder / "report/page/data.js").read_text()
        grid = json.loads(data.split("=", 1)[1].rstrip(";\n"))["grid"]
        frames, size = max(cell[1] for cell in grid["cells"]), self.find("#grid").size
        x = 170 + (size["width"] - 173) * (frame - 0.5) / frames - size["width"] / 2
        return self.mouse("#grid", int(x), int(28 + 17 * grid["rows"].index(row) - size["height"] / 2))

    def tooltip_of(self, row: str, frame: int) -> str:
        self.perform(self.at_cell(row, frame))
        return self.find("#tooltip").text

    def spots(self, pane: int) -> int:
        """How many separate spots of strong colour a third of the viewer has."""
        script = """const [canvas, pane] = arguments;
            const [width, height] = [Math.floor(canvas.width / 3), canvas.height];
            const { data } = canvas.getContext("2d").getImageData(pane * width, 0, width, height);
            const isLit = (x, y) => {
                const colour = data.subarray(4 * (y * width + x), 4 * (y * width + x) + 3);
                return x >= 0 && y >= 24 && Math.max(...colour) - Math.min(...colour) > 100;
            };
            let count = 0;
            for (let y = 0; y < height; ++y)
                for (let x = 0; x < width; ++x) count += isLit(x, y) && !isLit(x - 1, y) && !isLit(x, y - 1);
            return count;"""
        return self.browser.execute_script(script, self.find("#pixels"), pane)

    def resize(self, width: int, height: int) -> None:
        self.addCleanup(self.browser.set_window_size, 1280, 1100)
        self.browser.set_window_size(width, height)
        browser.settle(self.browser)

    def find(self, selector: str) -> WebElement:
        return self.browser.find_element("css selector", selector)

    def click(self, selector: str) -> None:
        self.find(selector).click()
        browser.settle(self.browser)

    def mouse(self, selector: str, x: int, y: int) -> ActionChains:
        """Actions that start at a point counted from the middle of an element."""
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", self.find(selector))
        return ActionChains(self.browser, duration=0).move_to_element_with_offset(self.find(selector), x, y)

    def perform(self, actions: ActionChains) -> None:
        actions.perform()
        browser.settle(self.browser)

    def readout(self) -> list[list[str]]:
        return [row.split() for row in self.find("#readout").text.splitlines()[1:]]

    def colour(self, across: float) -> list[int]:
        """Half way down the viewer, at a share of its width."""
        script = """const [canvas, across] = arguments;
            const [x, y] = [canvas.width * across, canvas.height / 2];
            return [...canvas.getContext("2d").getImageData(x, y, 1, 1).data].slice(0, 3);"""
        return self.browser.execute_script(script, self.find("#pixels"), across)

    def count_of(self, colour: list[int], canvas: str = "pixels") -> int:
        script = """const [canvas, colour] = arguments;
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            let count = 0;
            for (let at = 0; at < data.length; at += 4)
                count += colour.every((value, nth) => data[at + nth] === value);
            return count;"""
        return self.browser.execute_script(script, self.find(f"#{canvas}"), colour)

    def test_an_explanation(self) -> None:
        self.open("explain", *FAULTY[1:], "--frames", "1")
        self.assertIn("the reference writes it in block (7, 2, 0)", self.find("#account").text)

    def test_the_planted_fault(self) -> None:
        self.open(*FAULTY)
        self.assertIn("MISMATCH at step 9 (frame 1), launch 1 of dilate_motion", self.find("h1").text)
        worst = self.json(*FAULTY, "--steps", "9", code=1)["first_mismatch"]["differences"][0]["metrics"][
            "worst_pixels"
        ][0]
        self.assertEqual(self.find("#position").text, f"pixel (127, {worst['at']['y']})")
        row = self.readout()[worst["channel"]]
        self.assertEqual((float(row[1]), int(row[2], 16)), (worst["golden"], int(worst["golden_bits"], 16)))
        self.assertGreater(self.count_of(BRIGHTEST_HEAT), 0)
        self.assertGreater(self.count_of([255, 140, 90], "plot"), 0)
        self.assertEqual(self.find("#files").text, "step-9-1-golden.exrstep-9-1-actual.exr")
        self.assertEqual(self.find("#subject").text, str(UPSCALER))
        self.assertFalse(self.find("#back").is_displayed())

        self.perform(self.at_cell("dilate_motion", 4).click())
        self.assertIn("(frame 4), launch 4 of dilate_motion", self.find("#finding-title").text)

    def test_flip_wipe_exposure_channels_and_zoom(self) -> None:
        self.open(
            *self.comparison_of(bytes([200, 40, 0, 255]) * 32, bytes([0, 40, 100, 255]) * 32, "rgba8", "8x4")
        )
        golden, actual = [200, 40, 0], [0, 40, 100]
        self.assertEqual(
            [self.colour(share) for share in (0.18, 0.52, 0.85)], [golden, actual, BRIGHTEST_HEAT]
        )
        self.click("[data-mode=flip]")
        self.assertEqual(self.colour(0.52), golden)
        self.perform(ActionChains(self.browser).send_keys("f"))
        self.assertEqual(self.colour(0.52), actual)

        self.click("[data-mode=wipe]")
        self.assertEqual([self.colour(0.47), self.colour(0.53)], [golden, actual])
        self.perform(self.mouse("#pixels", 0, 0).click_and_hold().move_by_offset(150, 0).release())
        self.assertEqual(self.colour(0.53), golden)

        self.find("#exposure").send_keys(Keys.LEFT, Keys.LEFT)
        browser.settle(self.browser)
        self.assertEqual(self.colour(0.47), [100, 20, 0])
        Select(self.find("#channel")).select_by_visible_text("G")
        browser.settle(self.browser)
        self.assertEqual(self.colour(0.47), [20, 20, 20])

        self.perform(self.mouse("#pixels", 10, 30).click())
        self.assertEqual(self.find("#position").text, "pixel (4, 2)")
        self.perform(ActionChains(self.browser).send_keys(Keys.RIGHT, Keys.UP))
        self.assertEqual(self.find("#position").text, "pixel (5, 1)")
        before = float(self.find("#zoom-text").text[:-1])
        self.click("#zoom-out")
        self.assertAlmostEqual(float(self.find("#zoom-text").text[:-1]), before / 2, delta=0.5)

    def test_exact_values_of_each_element(self) -> None:
        for layout, size, bits, text in (
            ("u64", 8, 2**64 - 1, "18446744073709551615"),
            ("i64", 8, 2**63 + 1, "-9223372036854775807"),
            ("i16", 2, 0xFFFE, "-2"),
            ("snorm8", 1, 0x80, "-1"),
            ("e4m3", 1, 0x7E, "448"),
            ("e4m3", 1, 0x7F, "NaN"),
            ("e5m2", 1, 0xFC, "-Infinity"),
            ("f16", 2, 0x0001, "5.960464477539063e-8"),
            ("bf16", 2, 0x8000, "-0"),
            ("f32", 4, 0x3DCCCCCD, "0.10000000149011612"),
            ("f64", 8, struct.unpack("<Q", struct.pack("<d", math.pi))[0], repr(math.pi)),
        ):
            with self.subTest(layout):
                self.open(
                    *self.comparison_of(
                        bytes(size * 99), bytes(size * 98) + bits.to_bytes(size, "little"), layout, "99x1"
                    )
                )
                self.assertEqual(self.find("#position").text, f"element 98, byte {98 * size}")
                self.assertEqual(self.readout()[0][3:5], [text, f"0x{bits:0{2 * size}x}"])
        self.open(
            *self.comparison_of(bytes(4), struct.pack("<I", 1023 << 10 | 3 << 30), "rgb10a2unorm", "1x1")
        )
        self.assertEqual([row[3] for row in self.readout()], ["0", "1", "0", "1"])

    def test_one_bad_pixel_of_4k_shows_and_few_tiles_load(self) -> None:
        golden = struct.pack("<4e", 0.25, 0.25, 0.25, 1) * (3840 * 2160)
        actual = bytearray(golden)
        actual[(1777 * 3840 + 3001) * 8] += 1
        self.open(*self.comparison_of(golden, actual, "rgba16f", "3840x2160"))
        self.assertGreater(self.count_of(BRIGHTEST_HEAT), 0)
        self.click("#worst")
        self.assertEqual(self.find("#position").text, "pixel (3001, 1777)")
        self.assertEqual(self.readout()[0][1:5], ["0.25", "0x3400", "0.250244140625", "0x3401"])
        self.assertEqual(self.colour(5 / 6), BRIGHTEST_HEAT)
        if BROWSER == "chromium":  # Firefox's driver does not see a page's constants.
            self.assertLess(self.browser.execute_script("return viewer.surface.tiles.size"), 8)

    def test_ten_thousand_steps(self) -> None:
        self.open(*self.replay_of("long"))
        self.assertEqual(self.find("#findings-count").text, "1000 of 1500")
        self.perform(self.at_cell("layer4", 498).click())
        self.assertRegex(self.find("#finding-reason").text, r"see this one with --steps 99\d5")

    def test_names_stay_text(self) -> None:
        for arguments, code in (
            (self.replay_of("names"), 3),
            (self.comparison_of(b"a", b"b", "u8", "1x1", MARKUP), 1),
        ):
            self.open(*arguments, code=code)
            self.assertIn("<img src=x id=injected>", self.find("#finding-title").text)
            self.assertEqual(self.browser.find_elements("css selector", "img"), [])

    def test_pages_without_pixels(self) -> None:
        self.open(*FAULTY, "--steps", "9", "--redact")
        self.assertFalse(self.find("#viewer").is_displayed())
        self.assertIn("redacted", self.find("#no-pixels").text)
        self.open("replay", UPSCALER, *CPU, "--frames", "1", code=0)
        self.assertEqual(self.find("#verdict").text, "PASS")
        self.open(*self.replay_of("killed"), code=3)
        self.assertIn("the program was killed", self.find("#remarks").text)

    def test_no_bad_pixel_is_lost_in_a_narrow_pane(self) -> None:
        places = [(x, y) for x in (0, 321, 363, 800) for y in (0, 405, 800)]
        self.open(*self.comparison_of(*halves(801, 801, {(x, y, 0): NAN for x, y in places})))
        for width in (1280, 520):
            self.resize(width, 1100)
            self.assertEqual(self.spots(2), 12, width)
        self.press("-", "-", "-")
        self.assertGreaterEqual(self.spots(2), 9)  # Two columns may have met.

    def test_an_error_shows_in_its_channel_beside_a_larger_one_in_another(self) -> None:
        self.open(*self.comparison_of(*halves(800, 800, {(400, 400, 0): 0x4000, (401, 400, 1): 0x3801})))
        for channel in "RG":
            Select(self.find("#channel")).select_by_visible_text(channel)
            browser.settle(self.browser)
            self.assertEqual(self.spots(2), 1, channel)

    def test_a_masked_pixel_neither_sets_the_scale_nor_hides_its_neighbour(self) -> None:
        rule = self.policy('[[rule]]\nfile = "*"\nmask = { x = 0, y = 0, width = 401, height = 800 }')
        changes = {(400, 400, 0): 0x7000, (401, 400, 0): 0x3A00, (100, 100, 1): NAN}
        self.open(*self.comparison_of(*halves(800, 800, changes)), *rule)
        self.assertIn("to yellow (0.25)", self.find("#scales").text)
        self.assertEqual(self.texts("#bad-pixels button"), ["(100, 100)non-finite", "(401, 400)0.25"])
        self.assertEqual(self.spots(2), 2)
        self.assertGreater(self.count_of(BRIGHTEST_HEAT), 0)

        rule = self.policy('[[rule]]\nfile = "*"\nmask = { x = 10, y = 0, width = 150, height = 1 }')
        changes = {(x, 0, 0): 0x3C00 for x in (9, 10, 100, 159, 160)}
        self.open(*self.comparison_of(*halves(200, 1, changes)), *rule)
        self.assertEqual(self.texts("#bad-pixels span:first-child"), ["element 9", "element 160"])

    def test_bad_pixels_are_listed_and_one_can_be_pinned(self) -> None:
        changes = {(1, 1, 0): 0x3A00, (6, 2, 1): NAN, (3, 0, 1): 0x3C00}
        self.open(*self.comparison_of(*halves(8, 4, changes)))
        self.assertEqual(self.texts("#bad-pixels button"), ["(6, 2)non-finite", "(3, 0)0.5", "(1, 1)0.25"])
        for key, place in (
            ("n", "(6, 2)"),
            ("n", "(3, 0)"),
            ("n", "(1, 1)"),
            ("p", "(3, 0)"),
            ("w", "(6, 2)"),
        ):
            self.press(key)
            self.assertEqual(self.find("#position").text, f"pixel {place}")
        self.press("0")
        self.perform(self.mouse("#pixels", 10, 30).click().move_by_offset(-80, 0))
        self.assertEqual(self.find("#position").text, "pixel (4, 2)")
        self.press(Keys.ESCAPE)
        self.assertEqual(self.find("#position").text, "pixel (2, 2)")

    def state(self) -> list[object]:
        selectors = (
            "#finding-title",
            "#modes [aria-pressed=true]",
            "#zoom-text",
            "#position",
            "#exposure-text",
        )
        channel = Select(self.find("#channel")).first_selected_option.text
        return [*(self.find(selector).text for selector in selectors), channel, self.colour(0.3)]

    def test_the_address_holds_the_state(self) -> None:
        self.open(*DILATION)
        states = [self.state()]
        for action in (
            lambda: self.click("#findings button:nth-child(3)"),
            lambda: self.press("4"),
            lambda: self.press("n"),
            lambda: self.press("+"),
            lambda: Select(self.find("#channel")).select_by_visible_text("G"),
            lambda: self.find("#exposure").send_keys(Keys.LEFT),
        ):
            action()
            browser.settle(self.browser)
            self.assertNotEqual(self.state(), states[-1])
            states.append(self.state())
        link = "#" + self.browser.current_url.partition("#")[2]
        self.assertRegex(
            link, r"^#step=37&view=heat&zoom=48&centre=127.5,.*&pixel=127,\d+&channel=1&exposure=-0.5$"
        )
        for move, expected in [("back", one) for one in states[-2::-1]] + [
            ("forward", one) for one in states[1:]
        ]:
            getattr(self.browser, move)()
            browser.settle(self.browser)
            self.assertEqual(self.state(), expected)
        self.browser.refresh()
        browser.settle(self.browser)
        self.assertEqual(self.state(), states[-1])
        self.visit(link)
        self.assertEqual(self.state(), states[-1])

        self.visit("#view=constructor&zoom=-1&pixel=1e9,x&channel=9&output=7&exposure=NaN")
        self.assertEqual(self.state(), states[0])
        self.visit("#step=10")
        self.assertIn("no finding there", self.find("#finding-reason").text)

    def test_settings_stay_from_step_to_step_and_keys_work_after_controls(self) -> None:
        self.open(*DILATION)
        Select(self.find("#channel")).select_by_visible_text("G")
        self.press("w", Keys.LEFT)
        self.perform(self.mouse("#exposure", 20, 0).click())
        self.press(Keys.LEFT, "+")
        self.click("#zoom-in")
        self.press(Keys.LEFT)
        before = self.state()
        self.assertRegex(" ".join(before[2:6]), r"^96× pixel \(124, \d+\) \+\S+ EV G$")
        self.press("j")
        self.assertIn("step 23", self.find("#finding-title").text)
        self.assertEqual(self.state()[1:6], before[1:6])

    def test_a_chain_tells_who_makes_an_error_and_a_click_brings_the_viewer_into_sight(self) -> None:
        self.open(*FAULTY, "--mode", "chained", "--frames", "1:2")
        for row, words in (
            ("dilate_motion", "makes the error"),
            ("accumulate", "may only inherit"),
            ("(fill)", "only shares a page"),
            ("measure_luma", "only shares a page"),
        ):
            self.assertIn(words, self.tooltip_of(row, 2))
        self.assertNotIn("measure_luma", self.texts("#series span"))
        self.resize(1280, 640)
        self.perform(self.at_cell("present", 2).click())
        self.assertIn("may only inherit", self.find("#finding-source").text)
        script = (
            "const box = arguments[0].getBoundingClientRect(); return [box.top, innerHeight - box.bottom]"
        )
        self.assertGreaterEqual(min(self.browser.execute_script(script, self.find("#pixels"))), 0)

    def test_a_cell_opens_the_launch_that_it_shows_and_every_line_can_be_seen(self) -> None:
        self.open(*self.replay_of("mixed"))
        self.assertRegex(self.tooltip_of("twice", 1), r"step 10, the worst of 2: mismatch\n0\.5,")
        self.perform(self.at_cell("twice", 1).click())
        self.assertIn("largest error 0.5 ", self.find("#difference-text").text)

        self.assertEqual(self.texts("#series span"), [*"abcdefgh", "twice", "invalid"])
        script = """return [...document.querySelectorAll("#series i")].map((swatch) =>
            getComputedStyle(swatch).backgroundColor.match(/\\d+/g).map(Number))"""
        colours = self.browser.execute_script(script)
        self.assertEqual(len(set(map(tuple, colours))), 10)
        for colour in colours:
            self.assertGreater(self.count_of(colour, "plot"), 8)

    def test_bisect_shows_what_is_no_output_as_it_is(self) -> None:
        self.open("bisect", *self.replay_of("mixed")[1:])
        self.assertIn("outside policy", self.tooltip_of("b", 1))
        self.assertNotIn("within policy", self.find("#legend").text)
        self.assertGreater(self.count_of(CYAN, "grid"), 1000)
        # A NaN lies in its own band, above the top of the scale.
        script = """const [canvas, colour] = arguments;
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            const hasColour = (_, at) => colour.every((value, nth) => data[at + nth] === value);
            const last = data.findLastIndex(hasColour);
            return Math.floor(last / 4 / canvas.width);"""
        self.assertIn(self.browser.execute_script(script, self.find("#plot"), [196, 154, 108]), range(18))

    def suite(self, *runs: dict[str, object]) -> Path:
        path = self.folder / "suite.toml"
        tables = [
            "".join(f"{key} = {json.dumps(str(value))}\n" for key, value in run.items()) for run in runs
        ]
        path.write_text("".join(f'[[run]]\nengine = "cpu"\n{table}' for table in tables))
        return path

    def test_a_run_of_a_gate_opens_under_the_gates_verdict(self) -> None:
        good = {"name": "good", "trace": UPSCALER, "steps": 9}
        lenient = self.policy('[[rule]]\nkernel = "dilate_motion"\nmax_abs = 1')[1]
        slipping = good | {"name": "slipping", "policy": lenient}
        baseline = ("--baseline", self.folder / "baseline.json")
        self.lockstep("gate", self.suite(good, slipping), *baseline, "--update-baseline")
        slipping["native"] = CORPORA / "upscaler/faulty"
        self.open("gate", self.suite(good, good | {"name": "unknown"}, slipping), *baseline)
        self.assertEqual(
            self.texts("h3"), ["worse slipping/cpu", "incomplete unknown/cpu", "passed good/cpu"]
        )
        for name, word, colour in (
            ("slipping", "WORSE", "mismatch"),
            ("unknown", "INCOMPLETE", "incomplete"),
            ("good", "PASSED", "pass"),
        ):
            self.browser.find_element("partial link text", name).click()
            verdict = self.find("#verdict")
            self.assertEqual((verdict.text, verdict.get_attribute("class")), (word, colour))
            self.assertEqual(bool(self.texts("#remarks .gate")), name != "good")
            self.click("#back")

    def test_a_merged_report_names_the_shard_that_has_the_pixels(self) -> None:
        suite = self.suite(
            {"trace": UPSCALER, "kernel": "dilate_motion", "native": CORPORA / "upscaler/faulty"}
        )
        shards = [self.folder / f"{index}.json" for index in (1, 2)]
        for shard in shards:
            self.lockstep("gate", suite, "--shard", f"{shard.stem}/2", "--json", shard, code=None)
        self.open("merge", *shards)
        self.click("h3 a")
        self.assertIn("run-1/ of shard 1/2", self.find("#no-pixels").text)
        self.click("#findings button:last-child")
        self.assertIn("run-1/ of shard 2/2", self.find("#no-pixels").text)


if __name__ == "__main__":
    unittest.main()
