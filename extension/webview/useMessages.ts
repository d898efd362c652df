import { useLayoutEffect } from "preact/hooks";
import type { ToPage } from "../src/agent/chat/view";
import type { ToForm, ToRunPage } from "../src/runs/messages";

type Message = ToPage | ToRunPage | ToForm;

export function useMessages(handle: (message: Message) => void): void {
  useLayoutEffect(() => {
    const listener = ({ origin, data }: MessageEvent<Message>) => {
      if (origin === window.origin) handle(data);
    };
    window.addEventListener("message", listener);
    return () => window.removeEventListener("message", listener);
  });
}
