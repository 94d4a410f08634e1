const paths = {
  overview: "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  runs: "M4 6h9M8 12h9M13 18h7",
  agent: "M5 9h14v10H5zM12 9V5M9 13v2M15 13v2M10 5h4",
  plugin: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  tool: "M5 7l5 5-5 5M13 17h6",
  model: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  shield: "M12 3l7 3v6c0 4-3 7-7 9-4-2-7-5-7-9V6zM12 8v4M12 15.5v.1",
  globe: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18",
  denied: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M6 6l12 12",
  log: "M5 7h14M5 12h14M5 17h8",
  host: "M4 8h15l-4-4M20 16H5l4 4",
  dot: "M9 12a3 3 0 1 0 6 0 3 3 0 1 0-6 0",
  alert: "M12 4l9 16H3zM12 10v4M12 17v.1",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 12.5l4.5 4.5L19 7",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  chevron: "M9 6l6 6-6 6",
  theme: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 3v18M12 9l5-4M12 14l8-6M12 19l9-7",
  keys: "M3 6h18v12H3zM7 10h.1M11 10h.1M15 10h2M8 14h8",
  leave: "M10 4H5v16h5M10 12h10l-4-4M20 12l-4 4",
  clip: "M17 8v8a5 5 0 0 1-10 0V6a3 3 0 0 1 6 0v10a1 1 0 0 1-2 0V8",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  stop: "M7 7h10v10H7z",
  send: "M12 19V5M6 11l6-6 6 6",
  again: "M19 12a7 7 0 1 1-2.5-5.4L19 9M19 4v5h-5",
  replay: "M8 5l11 7-11 7z",
  fork: "M7 4v16M7 15c0-4 10-2 10-7V4M14 7l3-3 3 3",
  edit: "M4 20l1-5L16 4l4 4L9 19zM13 7l4 4",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  menu: "M4 6h16M4 12h16M4 18h16",
  server: "M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.1M8 16.5h.1",
  script: "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  browser: "M3 5h18v14H3zM3 9.5h18",
  sandbox: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  image: "M4 5h16v14H4zM4 16l5-5 6 6M13 15l3-3 4 4",
  pointer: "M5 4l14 6.5-6 2.5-2.5 6z",
  goal: "M6 21V4M6 5h13l-3 4 3 4H6",
  wait: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 7v5l3 2",
  mark: "M6 6h12M6 12h8M6 18h3",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}
