import { Dialog } from "../ui/Dialog";
import { paletteKeys } from "./keys";
import { closeOverlay } from "./overlay";

const keys: [string, string][] = [
  [paletteKeys, "Go anywhere, or run a command"],
  ["/", "Search"],
  ["j k", "Next and previous row"],
  ["Enter", "Open the row, or send the message"],
  ["Shift Enter", "New line in a message"],
  ["← →", "Close and open a row of the waterfall"],
  ["Esc", "Close, leave the field, or go up"],
  ["c", "New conversation"],
  ["n", "New run"],
  ["?", "This list"],
];

export function Help() {
  return (
    <Dialog title="Keyboard" onClose={closeOverlay}>
      <dl class="keys">
        {keys.map(([combination, meaning]) => (
          <div key={combination}>
            <dt>{meaning}</dt>
            <dd>
              {combination.split(" ").map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
