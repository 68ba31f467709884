"""The console as a person uses it: by the names and roles that the page shows."""

from playwright.sync_api import expect

KEY = "s3cret $HOME 'key'"


class Console:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.alert = page.get_by_role("alert")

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

    def pick(self, label, text, option):
        self.field(label).fill(text)
        self.page.get_by_role("option", name=option).click()

    def attach(self, label, name, text):
        self.field(label).set_input_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})

    def paste(self, text):
        self.choose("Paste")
        self.page.get_by_role("textbox", name="numbers").fill(text)

    def add_dataset(self, file_name, text):
        self.attach("Add a file of points", file_name, text)
        self.press("Keep this dataset")
        expect(self.card("Verdict")).to_be_visible()

    def expect_weights(self, weights):
        card = self.card("Weights")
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
