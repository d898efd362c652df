import { useLayoutEffect, useRef } from "preact/hooks";

/** Stays at the end as the content grows, unless the user has scrolled up since `restart` last changed. */
export function useFollowing(restart: number) {
  const scroller = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const place = useRef({ isFollowing: true, top: 0 });
  useLayoutEffect(() => {
    place.current.isFollowing = true;
    const observer = new ResizeObserver(() => {
      if (place.current.isFollowing) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
    });
    for (const { current } of [scroller, content]) if (current) observer.observe(current);
    return () => observer.disconnect();
  }, [restart]);
  const onScroll = () => {
    if (!scroller.current) return;
    const { scrollTop: top, scrollHeight, clientHeight } = scroller.current;
    const was = place.current;
    place.current = { top, isFollowing: scrollHeight - top - clientHeight < 24 || (was.isFollowing && top >= was.top) };
  };
  return { scroller, content, onScroll };
}
