// Takes docs/vscode.png: the installed extension in code-server, with a scripted model.
// It also leaves the panel in a light and a high contrast theme among the tests' screenshots.
import { copyFileSync } from "node:fs";
import { useEditor } from "./harness/editor.mjs";

const cart = `from dataclasses import dataclass, field
from decimal import Decimal


@dataclass
class Cart:
    prices: list[Decimal] = field(default_factory=list)
    percent_off: int = 0

    def add(self, price: Decimal, count: int = 1) -> None:
        self.prices += [price] * count

    def discount(self, percent: int) -> None:
        self.percent_off = percent

    def subtotal(self) -> Decimal:
        return sum(self.prices, Decimal(0))

    def total(self) -> Decimal:
        saving = self.subtotal() * self.percent_off / 100
        total = self.subtotal() - saving
        return total
`;
const summary = `### Done

1. **Discounts** must be from 0 to 100.
2. Totals are rounded. Nothing else calls it.

\`\`\`python
cart.discount(120)  # raises ValueError
\`\`\`

| Price | Total |
|---|---|
| 9.99 | 8.49 |`;

const editor = useEditor({
  viewport: { width: 1280, height: 860 },
  files: { "shop/cart.py": cart, "README.md": "# Shop\n" },
  settings: {
    "workbench.colorTheme": "Dark Modern",
    "editor.minimap.enabled": false,
    "editor.stickyScroll.enabled": false,
    "editor.fontSize": 13,
    "window.title": "shop",
    "window.commandCenter": false,
  },
});

const replace = (old, text) => ["replace_text", { path: "shop/cart.py", old, new: text }];
const check = `        if not 0 <= percent <= 100:\n            raise ValueError(f"{percent}% is no discount")\n`;

editor.test("the picture", async () => {
  const { page, webview } = editor;
  await editor.open("shop/cart.py", 13);
  await editor.press("Control+b", "Control+l");
  const box = webview.getByRole("textbox");
  await box.waitFor();
  const { x, y } = await page.locator(".part.auxiliarybar").boundingBox();
  await page.mouse.move(x, y + 300);
  await page.mouse.down();
  await page.mouse.move(800, y + 300, { steps: 4 });
  await page.mouse.up();
  await page.mouse.move(500, 750);

  editor.model.reply(
    { calls: [["read_file", { path: "shop/cart.py" }]] },
    {
      text: "`discount` takes any number (shop/cart.py:13), and `total` never rounds.",
      calls: [
        replace("        self.percent_off = percent\n", `${check}        self.percent_off = percent\n`),
        replace("return total", 'return total.quantize(Decimal("0.01"))'),
      ],
    },
    { calls: [["shell", { command: "python3 -m unittest" }]] },
  );
  await box.fill("Refuse impossible discounts, and round totals to cents");
  await box.press("Enter");
  await webview.locator("[role=alertdialog] button[aria-disabled=false]").first().waitFor();
  await page.locator(".codelens-decoration", { hasText: "2 of 2" }).waitFor();
  copyFileSync(await editor.screenshot("picture"), new URL("../../docs/vscode.png", import.meta.url));

  const items = [
    { text: "Refuse bad discounts", status: "done" },
    { text: "Round totals", status: "in_progress" },
    { text: "Add tests", status: "pending" },
  ];
  editor.model.reply({ calls: [["update_todos", { items }]] }, summary);
  await box.press("Control+Enter");
  await webview.getByText("Nothing else calls it").waitFor();
  await webview.getByRole("list", { name: "To do" }).getByText("Add tests").waitFor();
  for (const theme of ["Light Modern", "Dark High Contrast"]) {
    await editor.command("Preferences: Color Theme");
    await editor.quickInput.getByPlaceholder(/theme/i).fill(theme);
    await editor.pick(theme);
    await webview.locator(`body[data-vscode-theme-name="${theme}"]`).waitFor();
    await box.fill("Now test @");
    await webview.getByRole("option", { name: "cart.py" }).waitFor();
    if (theme === "Light Modern") await box.press("Escape");
    await editor.screenshot(`picture-${theme}`);
    await box.fill("");
  }
});
