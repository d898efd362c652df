// The agent's side of the extension: chat, inline edit and review, all through `ibeam acp`.
import * as vscode from "vscode";
import type { Program } from "../program";
import * as buffers from "./buffers";
import { act } from "./chat/actions";
import { Checkpoints } from "./chat/checkpoints";
import { Files } from "./chat/context";
import { Conversation } from "./chat/conversation";
import { Panel, VIEW } from "./chat/panel";
import { pickConversation, pickModel } from "./chat/pickers";
import { command, plain, reason } from "./command";
import { shareDiagnostics } from "./diagnostics";
import { InlineEdit } from "./inline";
import { Link } from "./link";
import { realPath } from "./places";
import { reviewCommands } from "./review/commands";
import { Decisions } from "./review/decisions";
import { followDisk } from "./review/disk";
import { displayHunks } from "./review/display";
import { Intake } from "./review/intake";
import { Pending } from "./review/pending";

export function activateAgent(context: vscode.ExtensionContext, program: Program): void {
  const pending = new Pending(context.workspaceState);
  const intake = new Intake(pending);
  const link: Link = new Link(program, {
    update: (notification) => conversation.update(notification),
    notified: (notification) => conversation.notified(notification),
    ask: (request, signal) => {
      conversation.shown?.transcript.updateTool(request.toolCall);
      return conversation.questions.ask(request, signal);
    },
    unsavedFiles: buffers.unsavedFiles,
    read: buffers.read,
    write: async (request) => {
      const document = await buffers.documentAt(request.path);
      await intake.agentWrites(document, () => buffers.write(document, request));
    },
    started: () => diagnostics.shareAll(),
    ended: () => conversation.shown?.disconnected(),
  });
  const diagnostics = shareDiagnostics(link);
  const files = new Files(link);
  const conversation = new Conversation(link, files, intake, context.workspaceState);
  const disk = followDisk(pending, () => conversation.isRunning);
  const checkpoints = new Checkpoints(link, conversation, disk.settleAll);

  const decisions = new Decisions(pending, async ({ uri, session }, text, now) => {
    intake.userWrote(uri, now);
    // Another conversation's model reads the file again before it edits, and so finds out for itself.
    if (!session || session !== conversation.session.id) return;
    await link.call("rejected", { sessionId: await conversation.open(), path: realPath(uri.fsPath), text });
  });

  const inlineEdit = new InlineEdit(link, pending, () => {
    const model = conversation.shown?.setting("model")?.value;
    return model === "auto" ? undefined : model;
  });

  const panel: Panel = new Panel(
    vscode.Uri.joinPath(context.extensionUri, "dist"),
    conversation,
    pending,
    (message) => {
      act(message, { conversation, checkpoints, files, post: (reply) => panel.post(reply) }).catch((error: unknown) => {
        if (conversation.shown) conversation.say(reason(error), "error");
        else void vscode.window.showErrorMessage(plain(reason(error)));
      });
    },
  );
  const refresh = () => panel.refresh();
  /** A command whose result shows in the panel. */
  const inPanel = (id: string, run: () => Promise<void>) => command(id, () => run().then(() => panel.focus()));

  context.subscriptions.push(
    link,
    pending,
    intake,
    diagnostics,
    disk,
    displayHunks(pending),
    reviewCommands(pending, decisions),
    vscode.window.registerWebviewViewProvider(VIEW, panel, { webviewOptions: { retainContextWhenHidden: true } }),
    conversation.onDidChange(refresh),
    conversation.onDidEndTurn(disk.settleAll),
    conversation.onDidReturn((text) => panel.post({ type: "compose", text })),
    pending.onDidChange(refresh),
    vscode.window.onDidChangeActiveTextEditor(refresh),
    vscode.window.onDidChangeTextEditorSelection(refresh),
    vscode.workspace.onDidChangeConfiguration((event) => {
      const isAnother = event.affectsConfiguration("ibeam.path") || event.affectsConfiguration("ibeam.environment");
      if (isAnother && !conversation.isRunning) link.dispose();
    }),
    command("ibeam.edit.selection", () => inlineEdit.run()),
    command("ibeam.chat.open", () => panel.focus()),
    command("ibeam.chat.stop", () => conversation.stop()),
    inPanel("ibeam.chat.new", () => conversation.switchTo()),
    inPanel("ibeam.chat.history", () => pickConversation(link, conversation)),
    inPanel("ibeam.chat.model", () => pickModel(conversation)),
    inPanel("ibeam.checkpoint.restore", () => checkpoints.pick()),
    inPanel("ibeam.checkpoint.undo", () => checkpoints.move("undo")),
    inPanel("ibeam.checkpoint.redo", () => checkpoints.move("redo")),
  );
  void disk.settleAll();
}
