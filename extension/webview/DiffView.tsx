import { useMemo } from "preact/hooks";
import type { FileDiff } from "../src/agent/chat/view";
import { highlighted } from "./highlight";
import { Counts, PlaceLink, visible } from "./parts";

const CLASSES = { "+": "line inserted", "-": "line deleted", " ": "line", gap: "line gap" };

export function DiffView({ diff, isNamed }: { diff: FileDiff; isNamed: boolean }) {
  const lines = useMemo(() => {
    const language = diff.path.split(".").at(-1) ?? "";
    // The panel is narrow, so the indentation that all of the lines share is left out.
    const indent = Math.min(...diff.lines.filter(({ text }) => text.trim()).map(({ text }) => text.search(/[^ \t]/)));
    return diff.lines.map(({ sign, text }) => (
      <div class={CLASSES[sign]}>
        <span class="sign">{sign === "gap" ? "⋯" : sign}</span>
        {highlighted(visible(text.slice(indent)), language)}
      </div>
    ));
  }, [diff]);
  return (
    <div class="diff">
      {isNamed && (
        <div class="row">
          <PlaceLink path={diff.path} line={diff.line}>
            {visible(diff.label)}
          </PlaceLink>
          <Counts {...diff} />
        </div>
      )}
      <pre role="group" aria-label={`Changes to ${diff.label}`}>
        {lines}
        {diff.more > 0 && <div class="line gap">and {diff.more} more lines</div>}
      </pre>
    </div>
  );
}
