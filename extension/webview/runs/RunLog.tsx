import { useLayoutEffect, useState } from "preact/hooks";
import { LOG_LINES, type LogLine } from "../../src/runs/run";
import { post } from "../host";
import { visible } from "../parts";
import { useFollowing } from "../useFollowing";
import { useMessages } from "../useMessages";

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** The extension follows the log for as long as this is on the page. */
export function RunLog() {
  const [{ lines, count }, setLog] = useState({ lines: [] as LogLine[], count: 0 });
  const { scroller, content, onScroll } = useFollowing(0);
  useMessages((message) => {
    if (message.type !== "log") return;
    setLog((was) => ({ lines: [...(message.isFirst ? [] : was.lines), ...message.lines].slice(-LOG_LINES), count: message.count }));
  });
  useLayoutEffect(() => {
    post({ type: "follow", isOn: true });
    return () => post({ type: "follow", isOn: false });
  }, []);
  const first = count - lines.length;
  return (
    <div class="lines card mono" role="log" aria-live="off" tabIndex={0} ref={scroller} onScroll={onScroll}>
      <div ref={content}>
        {count === 0 && <p class="dim">Nothing yet.</p>}
        {first > 0 && <p class="dim">{first} earlier lines are left out. "ibeam bg logs" has them all.</p>}
        {lines.map(({ time, source, text }, index) => (
          <div class="entry" key={first + index}>
            <time class="dim">{clock.format(new Date(time))}</time>
            <span class="dim">{visible(source)}</span>
            <span>{visible(text)}</span>
          </div>
        ))}
      </div>
    </div>
  );
}
