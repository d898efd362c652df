// Small pieces that the rest of the page shares.
import type { ComponentChildren } from "preact";
import { post } from "./host";

export const Icon = ({ name, label }: { name: string; label?: string }) =>
  label ? (
    <span class={`codicon codicon-${name}`} role="img" aria-label={label} />
  ) : (
    <span class={`codicon codicon-${name}`} aria-hidden="true" />
  );

export const SPINNER = "loading codicon-modifier-spin";

export const IconButton = ({ icon, label, onClick }: { icon: string; label: string; onClick: () => void }) => (
  <button class="icon" title={label} aria-label={label} onClick={onClick}>
    <Icon name={icon} />
  </button>
);

export function Notice({ severity, text }: { severity: string; text: string }) {
  const icon = severity === "error" || severity === "warning" ? severity : "info";
  return (
    <div class={`notice ${icon}`} role={icon === "error" ? "alert" : "note"}>
      <Icon name={icon} />
      <span>{visible(text)}</span>
    </div>
  );
}

export const Counts = ({ added, removed }: { added: number; removed: number }) => (
  <span class="counts">
    {added > 0 && <span class="added">+{added}</span>}
    {removed > 0 && <span class="removed">−{removed}</span>}
  </span>
);

/** It has no `href`, so that only the extension, which checks it, can follow it. */
export const Link = ({
  title,
  follow,
  children,
}: {
  title: string;
  follow: () => void;
  children?: ComponentChildren;
}) => (
  <span
    class="link"
    role="link"
    tabIndex={0}
    title={title}
    onClick={follow}
    onKeyDown={({ key }) => key === "Enter" && follow()}
  >
    {children}
  </span>
);

export const PlaceLink = ({ path, line, children }: { path: string; line?: number; children?: ComponentChildren }) => (
  <Link title={`Open ${path}`} follow={() => post({ type: "open", path, line })}>
    {children}
  </Link>
);

/** Spells out controls that could reorder or hide text, as the terminal does. */
export const visible = (text: string) =>
  text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\u202A-\u202E\u2066-\u2069]/gu,
    (control) => `\\u{${control.charCodeAt(0).toString(16)}}`,
  );
