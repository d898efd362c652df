import { useEffect, useState } from "preact/hooks";
import type { ToForm, ToRunPage } from "../../src/runs/messages";
import { IsBesideEditor } from "../CodeBlock";
import { post } from "../host";
import { useMessages } from "../useMessages";
import { RunView } from "./RunView";
import { StartForm } from "./StartForm";

export function App() {
  const [shown, show] = useState<ToForm | ToRunPage>();
  useMessages((message) => {
    if (message.type === "form" || message.type === "run") show(message);
  });
  useEffect(() => post({ type: "ready" }), []);
  return (
    <IsBesideEditor.Provider value={false}>
      {shown?.type === "form" && <StartForm {...shown} />}
      {shown?.type === "run" && <RunView {...shown} />}
    </IsBesideEditor.Provider>
  );
}
