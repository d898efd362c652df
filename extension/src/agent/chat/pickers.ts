// Choices that the editor's own quick pick serves best: conversations and models.
import * as vscode from "vscode";
import type { Link } from "../link";
import type { Conversation } from "./conversation";

/** A quick pick would draw `$(name)` as an icon. */
export const firstLine = (text: string) => (text.trim().split("\n")[0] ?? "").slice(0, 200).replaceAll("$(", "\\$(");

export async function pickConversation(link: Link, conversation: Conversation): Promise<void> {
  const { cwd, id } = conversation.session;
  const list = async () => {
    const items = [];
    let cursor: string | null | undefined;
    do {
      const page = await (await link.agent()).request("session/list", { cwd, cursor });
      items.push(...page.sessions);
      cursor = page.nextCursor;
    } while (cursor);
    return items.map(({ sessionId, title, updatedAt }) => {
      const when = updatedAt
        ? new Date(updatedAt).toLocaleString(vscode.env.language, { dateStyle: "medium", timeStyle: "short" })
        : "";
      return {
        sessionId,
        label: firstLine(title ?? sessionId),
        description: sessionId === id ? `${when} (this one)` : when,
      };
    });
  };
  const items = await list();
  if (!items.length) return void vscode.window.showInformationMessage("This workspace has no earlier conversations.");
  const chosen = await vscode.window.showQuickPick(items, {
    placeHolder: "Open an earlier conversation",
    matchOnDescription: true,
  });
  if (chosen && chosen.sessionId !== id) await conversation.switchTo(chosen.sessionId);
}

export async function pickModel(conversation: Conversation): Promise<void> {
  await conversation.open();
  const setting = conversation.session.setting("model");
  const items = (setting?.options ?? []).map(({ value, name }) => ({
    value,
    label: name,
    description: value === setting?.value ? "in use" : "",
  }));
  const chosen = await vscode.window.showQuickPick(items, { placeHolder: "Choose the agent's model" });
  if (chosen) await conversation.set("model", chosen.value);
}
