import { useRoute, withParams } from "../lib/router";

/** Pages one of a view's several lists, whose cursor is the parameter with this name. */
export function Pager({ name, next }: { name: string; next?: string }) {
  const { param } = useRoute();
  return (
    <div class="pager">
      {param(name) && (
        <a class="button" href={withParams({ [name]: "" })}>
          First {name}
        </a>
      )}
      {next && (
        <a class="button" href={withParams({ [name]: next })}>
          More {name}
        </a>
      )}
    </div>
  );
}
