import type { FromPage } from "../src/agent/chat/messages";
import type { FromForm, FromRunPage } from "../src/runs/messages";

type Message = FromPage | FromRunPage | FromForm;

interface Kept {
  draft: string;
}

declare function acquireVsCodeApi(): {
  postMessage(message: Message): void;
  getState(): Kept | undefined;
  setState(state: Kept): void;
};

const editor = acquireVsCodeApi();

export const post = (message: Message) => editor.postMessage(message);

/** The unsent message outlives the page. */
export const draft = {
  read: () => editor.getState()?.draft ?? "",
  write: (text: string) => editor.setState({ draft: text }),
};

export const modifier = navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl+";
