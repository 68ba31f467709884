"""The console as a person uses it: by the names and roles that the page shows."""

from playwright.sync_api import expect

KEY = "s3cret $HOME 'key'"


class Console:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.alert = page.get_by_role("alert")
        self.foreseen = ["status of 4"]  # the browser logs every refusal as an error

    def is_fault(self, line):
        return line.type == "error" and not any(text in line.text for text in self.foreseen)

    def open(self, address=""):
        self.page.goto(f"{self.url}/#/{address}")

    def give_key(self, key):
        self.field("API key").fill(key)
        self.press("Continue")

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def card(self, title):
        return self.page.get_by_role("region", name=title)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def tab(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def choose(self, name):
        self.page.get_by_role("radio", name=name, exact=True).check()

    def type(self, label, text):
        self.field(label).fill(text)
        self.field(label).blur()

    def type_and_click(self, label, text, name):
        """The mouse goes down on a button as soon as the text is typed, and comes up when the page has answered."""
        button = self.page.get_by_role("button", name=name, exact=True)
        self.field(label).fill(text)
        button.hover()
        self.page.mouse.down()
        expect(self.page.locator("[aria-busy]")).to_have_count(0)
        self.page.mouse.up()

    def pick(self, label, text, option):
        self.field(label).fill(text)
        self.page.get_by_role("option", name=option).click()

    def attach(self, label, name, content):
        buffer = content.encode() if isinstance(content, str) else content
        self.field(label).set_input_files({"name": name, "mimeType": "text/plain", "buffer": buffer})

    def paste(self, text):
        self.choose("Paste")
        self.page.get_by_role("textbox", name="numbers").fill(text)

    def paste_from_clipboard(self, text):
        self.choose("Paste")
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.page.get_by_role("textbox", name="numbers").press("ControlOrMeta+A")
        self.page.keyboard.press("ControlOrMeta+V")
        expect(self.page.get_by_role("textbox", name="numbers")).to_have_value(text.replace("\r", ""))
        expect(self.page.locator("[aria-busy]")).to_have_count(0)

    def expect_weights_of(self, weights):
        """In any order."""
        for label, weight in weights.items():
            expect(self.card("Weights").locator("li", has_text=label).locator(".figure")).to_have_text(weight)

    def expect_weights(self, weights, title="Weights"):
        card = self.card(title)
        expect(card.locator("li .label")).to_have_text(list(weights))
        expect(card.locator("li .figure")).to_have_text(list(weights.values()))

    def drawn(self, label):
        """A plot's x values and then each series, once it has been painted."""
        plot = self.page.get_by_role("img", name=label, exact=True)
        expect(plot.locator("canvas")).to_be_visible()
        return plot.evaluate("plot => plot.chart.data")

    def copied(self, within, language):
        within.get_by_role("button", name="Copy request").click()
        self.choose(language)
        self.press("Copy")
        expect(self.page.get_by_text("Copied.")).to_be_visible()
        self.press("Close")
        return self.page.evaluate("navigator.clipboard.readText()")
