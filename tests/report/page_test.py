"""The page of --report, opened from file:// in a real browser."""

import math
import struct
import unittest

from harness import CPU, UPSCALER
from samples import FAULTY, MARKUP, ReportTest, skip_all

try:
    import browser
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.remote.webelement import WebElement
    from selenium.webdriver.support.ui import Select
except ImportError as missing:
    skip_all(f"Python has no {missing.name}")
if not (browser.CHROMIUM and browser.DRIVER):
    skip_all("chromium and chromedriver are not both on the PATH")

BRIGHTEST_HEAT = [255, 235, 130]


class PageTest(ReportTest):
    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = browser.start()
        cls.addClassCleanup(cls.browser.quit)

    def tearDown(self) -> None:
        self.assertEqual(
            [entry for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"], []
        )

    def open(self, *arguments: object, code: int = 1) -> None:
        self.lockstep(*arguments, "--report", self.folder / "report", code=code)
        self.browser.get((self.folder / "report/index.html").as_uri())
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

        grid = self.find("#grid").size
        row = self.browser.execute_script("return report.grid.rows.indexOf('dilate_motion')")
        self.perform(
            self.mouse("#grid", grid["width"] // 2 - 160, 28 + 17 * row - grid["height"] // 2).click()
        )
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
        self.assertLess(self.browser.execute_script("return viewer.surface.tiles.size"), 8)

    def test_ten_thousand_steps(self) -> None:
        self.open(*self.replay_of("long"))
        self.assertEqual(self.find("#findings-count").text, "1000 of 1500")
        grid = self.find("#grid").size
        self.perform(self.mouse("#grid", grid["width"] // 2 - 6, 28 + 17 * 4 - grid["height"] // 2).click())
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


if __name__ == "__main__":
    unittest.main()
