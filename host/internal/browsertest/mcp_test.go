package browsertest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAnAgentShowsItsMCPServers(t *testing.T) {
	type issue struct {
		Number int `json:"number"`
	}
	tracker := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, nil)
	for name, description := range map[string]string{"get_issue": "Read an issue.", "close_issue": "Close an issue.", "delete_issue": "Delete an issue."} {
		mcp.AddTool(tracker, &mcp.Tool{Name: name, Description: description}, func(_ context.Context, _ *mcp.CallToolRequest, in issue) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(name, " did ", in.Number)}}}, nil, nil
		})
	}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tracker }, nil))
	t.Cleanup(server.Close)
	s := newSite(t, puppet, fmt.Sprintf(`
[mcp.tracker]
url = %q
allow = ["get_*"]
hide = ["delete_*"]

[agents.triage]
prompt = "Sort the issues."
mcp = ["tracker"]
`, server.URL))

	p := s.open("/agents/triage?tool=tracker_close_issue")
	for _, fact := range []string{"Run unaskedget_issue", "Need approvalclose_issue", "Hiddendelete_issue", "Host127.0.0.1"} {
		p.see(".mcp .facts > div", fact)
	}
	p.see(".tools [open] pre", `"number"`)
	p.gone(".tools", "delete_issue")
	p.audit(axeSource(t), "agent-mcp")

	p.click(".bar a", "Chat")
	p.say(`call tracker_close_issue {"number":7}`)
	p.click(".approval button", "Allow once")
	p.see(".assistant", "close_issue did 7")
}
