import { useRef, useState } from "preact/hooks";

/** Runs one action at a time, and holds its error. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; error?: Error }>({});
  const running = useRef(false);
  async function act(action: () => Promise<unknown>) {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      await action();
      setState({});
    } catch (error) {
      setState({ error: error as Error });
    }
    running.current = false;
  }
  return { ...state, act };
}
