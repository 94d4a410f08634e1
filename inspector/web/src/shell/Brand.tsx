import { brand } from "../lib/theme";
import { Icon } from "../ui/Icon";

export function Brand() {
  return (
    <div class="brand">
      <span class="logo">
        <Icon name="mark" />
      </span>
      <div>
        <strong>{brand.name}</strong>
        <small>{brand.label}</small>
      </div>
    </div>
  );
}
