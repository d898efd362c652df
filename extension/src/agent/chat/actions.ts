// Does what the page asks for.
import * as vscode from "vscode";
import type { Checkpoints } from "./checkpoints";
import type { Files } from "./context";
import type { Conversation } from "./conversation";
import type { FromPage, Send } from "./messages";
import { PANEL_COMMANDS } from "./slash";
import type { ToPage } from "./view";

export interface Parts {
  conversation: Conversation;
  checkpoints: Checkpoints;
  files: Files;
  post: (message: ToPage) => void;
}

export async function act(message: FromPage, parts: Parts): Promise<unknown> {
  const { conversation, checkpoints, files } = parts;
  switch (message.type) {
    case "ready":
      return conversation.open();
    case "send":
      return send(message, parts);
    case "stop":
      return conversation.stop();
    case "answer": {
      conversation.questions.answer(message.question, message.option);
      return;
    }
    case "set":
      return conversation.set(message.id, message.value);
    case "find": {
      parts.post({
        type: "found",
        query: message.query,
        files: await files.find(conversation.session.cwd, message.query),
      });
      return;
    }
    case "open":
      return files.open(conversation.session.cwd, message.path, message.line);
    case "browse":
      // The editor asks before it opens a site that the user has not trusted.
      return vscode.env.openExternal(vscode.Uri.parse(message.url, true));
    case "copy":
      return vscode.env.clipboard.writeText(message.text);
    case "insert": {
      const editor = vscode.window.activeTextEditor;
      if (!editor) throw new Error("Open a file to insert the code in.");
      return editor.edit((edit) => edit.replace(editor.selection, message.text));
    }
    case "restore":
      return checkpoints.move("rewind", message.checkpoint);
    case "redo":
      return checkpoints.move("redo");
    case "review":
      if (message.uri)
        return vscode.commands.executeCommand(
          `ibeam.review.${message.action}File`,
          vscode.Uri.parse(message.uri, true),
        );
      return vscode.commands.executeCommand(
        message.action === "show" ? "ibeam.review.next" : `ibeam.review.${message.action}All`,
      );
  }
}

async function send(message: Send, { conversation, checkpoints }: Parts): Promise<unknown> {
  const [, name, rest = ""] = /^\/(\w+)(?:\s+([^]*))?$/.exec(message.text) ?? [];
  if (name === "rewind" && /^[1-9]\d*$/.test(rest)) return checkpoints.move("rewind", Number(rest));
  const known = PANEL_COMMANDS.find((command) => command.name === name);
  if (known?.runs) return vscode.commands.executeCommand(known.runs);
  if (!known) return conversation.send(message);
  await conversation.set("mode", known.name);
  return rest && conversation.send({ ...message, text: rest });
}
