import { useLayoutEffect } from "preact/hooks";
import type { ToPage } from "../src/agent/chat/view";

export function useMessages(handle: (message: ToPage) => void): void {
  useLayoutEffect(() => {
    const listener = ({ origin, data }: MessageEvent<ToPage>) => {
      if (origin === window.origin) handle(data);
    };
    window.addEventListener("message", listener);
    return () => window.removeEventListener("message", listener);
  });
}
