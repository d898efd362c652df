import { useState } from "preact/hooks";
import type { ChangedFile } from "../src/agent/chat/view";
import { post } from "./host";
import { Counts, Icon, IconButton, visible } from "./parts";

const ICONS = {
  edited: { name: "diff-modified", label: "Edited" },
  created: { name: "diff-added", label: "New" },
  deleted: { name: "diff-removed", label: "Deleted" },
};

const review = (action: "show" | "keep" | "reject", uri?: string) => () => post({ type: "review", action, uri });

export function Changes({ files }: { files: ChangedFile[] }) {
  const [isOpen, setOpen] = useState(true);
  if (!files.length) return null;
  return (
    <section class="tray card" aria-label="Changes to review">
      <div class="row">
        <button class="heading" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Icon name={isOpen ? "chevron-down" : "chevron-right"} />
          <span class="name">{files.length === 1 ? "1 file" : `${files.length} files`}</span>
        </button>
        <button class="secondary" onClick={review("reject")}>
          Reject all
        </button>
        <button class="primary" onClick={review("keep")}>
          Keep all
        </button>
      </div>
      {isOpen && (
        <ul>
          {files.map((file) => (
            <li class="row" key={file.uri}>
              <button class="heading" title={file.label} onClick={review("show", file.uri)}>
                <Icon {...ICONS[file.state]} />
                <span class="name">{visible(file.label)}</span>
                <Counts {...file} />
              </button>
              <IconButton icon="discard" label={`Reject ${file.label}`} onClick={review("reject", file.uri)} />
              <IconButton icon="check" label={`Keep ${file.label}`} onClick={review("keep", file.uri)} />
            </li>
          ))}
        </ul>
      )}
    </section>
  );
}
