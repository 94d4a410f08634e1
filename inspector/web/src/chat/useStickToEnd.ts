import { useLayoutEffect, useRef } from "preact/hooks";

/** Keeps a scroller at its end as its content grows, until the reader scrolls up or opens something. */
export function useStickToEnd() {
  const scroller = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const stuck = useRef(true);

  useLayoutEffect(() => {
    const [outer, inner] = [scroller.current, content.current];
    if (!outer || !inner) return;
    let top = 0;
    const atEnd = () => outer.scrollHeight - outer.scrollTop - outer.clientHeight < 24;
    outer.onscroll = () => {
      // Growth can come between our own scroll and its event, so only a move upwards lets go.
      stuck.current = atEnd() || (stuck.current && outer.scrollTop >= top);
      top = outer.scrollTop;
    };
    let opening = false;
    outer.onclick = (e) => {
      opening = Boolean((e.target as Element).closest("summary"));
    };
    const observer = new ResizeObserver(() => {
      if (opening) stuck.current = atEnd();
      else if (stuck.current) outer.scrollTop = outer.scrollHeight;
      opening = false;
    });
    observer.observe(inner);
    observer.observe(outer);
    return () => observer.disconnect();
  }, []);

  const toEnd = () => {
    stuck.current = true;
    scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  };
  return { scroller, content, toEnd };
}
