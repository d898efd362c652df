import { createContext } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import { highlighted } from "./highlight";
import { post } from "./host";
import { IconButton } from "./parts";

/** False for a page that takes the editor's place, and so leaves no cursor to insert at. */
export const IsBesideEditor = createContext(true);

export function CodeBlock({ code, language }: { code: string; language: string }) {
  const text = code.replace(/\n$/, "");
  const coloured = useMemo(() => highlighted(text, language), [text, language]);
  const [isCopied, setCopied] = useState(false);
  const canInsert = useContext(IsBesideEditor);
  const copy = () => {
    post({ type: "copy", text });
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <div class="code card">
      <div class="actions">
        {canInsert && (
          <IconButton icon="insert" label="Insert at the cursor" onClick={() => post({ type: "insert", text })} />
        )}
        <IconButton icon={isCopied ? "check" : "copy"} label={isCopied ? "Copied" : "Copy"} onClick={copy} />
      </div>
      <pre>{coloured}</pre>
    </div>
  );
}
