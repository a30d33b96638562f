package storage

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/mcbatch/mcbatch/internal/fault"
	"github.com/mcbatch/mcbatch/internal/s3test"
)

// cloud mocks S3, STS and the container and instance credential services at one address.
type cloud struct {
	url    string
	mu     sync.Mutex
	issued int
	expiry time.Time
}

var signedBy = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/`)

// ServeHTTP answers a HEAD with an ETag that says who asked: key, region and session token.
func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, region := "anonymous", ""
	if match := signedBy.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
		key, region = match[1], match[2]
	}
	expiry := c.expiry.Format(time.RFC3339)
	switch action := r.FormValue("Action"); {
	case r.Method == http.MethodHead:
		w.Header().Set("ETag", strings.TrimSpace(key+" "+region+" "+r.Header.Get("X-Amz-Security-Token")))
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	case r.FormValue("RoleArn") == "forbidden":
		http.Error(w, "<Error><Code>AccessDenied</Code><Message>not your role</Message></Error>", http.StatusForbidden)
	case action != "":
		_, _ = fmt.Fprintf(w, `<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials>
			<AccessKeyId>%s>%s</AccessKeyId><SecretAccessKey>hunter2</SecretAccessKey><Expiration>%s</Expiration>
			</Credentials></%[1]sResult></%[1]sResponse>`, action, key+r.FormValue("WebIdentityToken"), r.FormValue("RoleArn"), expiry)
	case strings.HasSuffix(r.URL.Path, "/security-credentials/"):
		_, _ = fmt.Fprint(w, "instance")
	case r.Method == http.MethodGet:
		c.issued++
		_, _ = fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": "%s%d", "SecretAccessKey": "hunter2", "Expiration": %q}`,
			filepath.Base(r.URL.Path), c.issued, expiry)
	}
}

const awsConfig = `
[profile keys]
region = eu-north-1
[profile role]
role_arn = reader
source_profile = keys
[profile chained]
role_arn = writer
source_profile = role
[profile own]
role_arn = reader
source_profile = own
[profile forbidden]
role_arn = forbidden
source_profile = keys
[profile loop]
role_arn = reader
source_profile = loop
[profile web]
role_arn = reader
web_identity_token_file = token
[profile process]
credential_process = echo '{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "hunter2"}'
[profile quoted-process]
credential_process = "./my keys" "spaced name"
[profile "two words"]
AWS_ACCESS_KEY_ID = upper
AWS_Secret_Access_Key = hunter2
[profile dual]
use_dualstack_endpoint = true
[profile path]
s3 =
  addressing_style = path
  use_dualstack_endpoint = true
[profile virtual]
s3 =
  addressing_style = virtual
[profile sideways]
s3 =
  addressing_style = sideways
[profile broken]
credential_process = echo hunter2
[profile sso]
sso_session = work
[profile endpoint]
endpoint_url = $URL
[profile services]
endpoint_url = wrong
services = mine
[services mine]
s3 =
  endpoint_url = $URL
`

const awsCredentials = `
[keys]
aws_access_key_id = file
aws_secret_access_key = hunter2
aws_session_token = a#b
[own]
aws_access_key_id = own
aws_secret_access_key = hunter2
`

const envKeys = "AWS_ACCESS_KEY_ID=env AWS_SECRET_ACCESS_KEY=hunter2 "

// startCloud points every address at a mock, with no credentials but those that variables adds.
func startCloud(t *testing.T, variables string) *cloud {
	c := &cloud{expiry: time.Now().Add(time.Hour)}
	c.url = mock(t, c.ServeHTTP)
	(&s3test.Server{URL: c.url}).Setenv(t)
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	for name, text := range map[string]string{"config": awsConfig, "credentials": awsCredentials, "token": "+jwt", "garbled": "[a]\nsecret hunter2\n"} {
		must(t, os.WriteFile(name, []byte(strings.ReplaceAll(text, "$URL", c.url)), 0o600))
	}
	defaults := "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= AWS_CONFIG_FILE=config AWS_SHARED_CREDENTIALS_FILE=credentials "
	for pair := range strings.FieldsSeq(strings.ReplaceAll(defaults+variables, "$URL", c.url)) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return c
}

func whoAmI(t *testing.T, store Store) string {
	t.Helper()
	return place{store, bucketURL}.stat(t, "a").Version
}

func TestCredentialsAndRegion(t *testing.T) {
	const container = "AWS_CONTAINER_CREDENTIALS_FULL_URI=$URL/container "
	for _, c := range []struct{ auth, variables, want string }{
		{"", envKeys + "AWS_SESSION_TOKEN=token AWS_REGION=eu-west-1 AWS_DEFAULT_REGION=wrong", "env eu-west-1 token"},
		{"auto", envKeys + "AWS_PROFILE=keys AWS_REGION= AWS_DEFAULT_REGION=eu-west-2", "env eu-west-2"},
		{"", container + "AWS_PROFILE=keys AWS_REGION=", "file eu-north-1 a#b"},
		{"", "AWS_PROFILE=role", "file>reader us-east-1"},
		{"", "AWS_PROFILE=chained", "file>reader>writer us-east-1"},
		{"", "AWS_PROFILE=own", "own>reader us-east-1"},
		{"", "AWS_PROFILE=process", "process us-east-1"},
		{"", "AWS_DEFAULT_PROFILE=keys", "file us-east-1 a#b"},
		{"", "AWS_DEFAULT_PROFILE=keys AWS_PROFILE=own", "own>reader us-east-1"},
		{"", "AWS_PROFILE=web", "anonymous+jwt>reader us-east-1"},
		{"", "AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN=pod", "anonymous+jwt>pod us-east-1"},
		{"", container, "container1 us-east-1"},
		{"iam", envKeys, "instance1 us-east-1"},
		{"anonymous", envKeys, "anonymous"},
	} {
		t.Run(c.want, func(t *testing.T) {
			startCloud(t, c.variables)
			store := New(Config{Auth: c.auth})
			wantEqual(t, whoAmI(t, store), c.want)
			wantEqual(t, whoAmI(t, store), c.want)
		})
	}
}

func TestQuotesAndLetterCaseInProfiles(t *testing.T) {
	startCloud(t, "AWS_PROFILE=quoted-process")
	script := `#!/bin/sh
echo '{"Version": 1, "AccessKeyId": "'"${1% *}"'", "SecretAccessKey": "hunter2"}'`
	must(t, os.WriteFile("my keys", []byte(script), 0o700))
	wantEqual(t, whoAmI(t, New(Config{})), "spaced us-east-1")

	t.Setenv("AWS_PROFILE", "two words")
	wantEqual(t, whoAmI(t, New(Config{})), "upper us-east-1")
}

// inProcess hands requests to a handler, and opens no connection.
type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func TestContainerURIOverHTTPSMayNameAnyHost(t *testing.T) {
	c := startCloud(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI=https://192.0.2.1/container")
	offline := &credentials.CredContext{Client: &http.Client{Transport: inProcess{c}}, Context: t.Context()}
	keys, err := containerKeys().fetch(offline)
	must(t, err)
	wantEqual(t, keys.AccessKeyID, "container1")

	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://192.0.2.1/container")
	_, err = containerKeys().fetch(offline)
	wantError(t, err, "not a loopback address")
}

// TestHosts only signs URLs, which sends no request once the region is known.
func TestHosts(t *testing.T) {
	for variables, want := range map[string]string{
		"":                                "logs.s3.eu-west-1.amazonaws.com/a",
		"AWS_USE_DUALSTACK_ENDPOINT=True": "logs.s3.dualstack.eu-west-1.amazonaws.com/a",
		"AWS_PROFILE=dual":                "logs.s3.dualstack.eu-west-1.amazonaws.com/a",
		"AWS_PROFILE=dual AWS_USE_DUALSTACK_ENDPOINT=false":             "logs.s3.eu-west-1.amazonaws.com/a",
		"AWS_ENDPOINT_URL=https://s3.dualstack.eu-west-1.amazonaws.com": "logs.s3.dualstack.eu-west-1.amazonaws.com/a",
		"AWS_PROFILE=path":                                      "s3.dualstack.eu-west-1.amazonaws.com/logs/a",
		"AWS_ENDPOINT_URL=http://localhost":                     "localhost/logs/a",
		"AWS_ENDPOINT_URL=http://localhost AWS_PROFILE=virtual": "logs.localhost/a",
	} {
		startCloud(t, envKeys+"AWS_ENDPOINT_URL= AWS_REGION=eu-west-1 "+variables)
		store, err := newS3(Config{})
		must(t, err)
		signed, err := store.(*s3Store).client.PresignedGetObject(t.Context(), "logs", "a", time.Hour, nil)
		must(t, err)
		wantEqual(t, signed.Host+signed.Path, want)
	}
}

func TestExpiredCredentialsAreFetchedAgain(t *testing.T) {
	startCloud(t, "").expiry = time.Now().Add(-time.Hour)
	store := New(Config{Auth: "iam"})
	if first := whoAmI(t, store); whoAmI(t, store) == first {
		t.Errorf("%s was used after it expired", first)
	}
}

// TestEndpointOrder sends no request, so that a mistake cannot reach AWS.
func TestEndpointOrder(t *testing.T) {
	for _, c := range []struct{ flag, variables, want string }{
		{"http://127.0.0.1:1/", "AWS_ENDPOINT_URL_S3=wrong", "http://127.0.0.1:1"},
		{"", "AWS_ENDPOINT_URL_S3=$URL AWS_ENDPOINT_URL=wrong", "$URL"},
		{"", "AWS_ENDPOINT_URL=http://127.0.0.1:1 AWS_PROFILE=services", "http://127.0.0.1:1"},
		{"", "AWS_ENDPOINT_URL= AWS_PROFILE=services", "$URL"},
		{"", "AWS_ENDPOINT_URL= AWS_PROFILE=endpoint", "$URL"},
		{"", "AWS_ENDPOINT_URL=", "https://s3.amazonaws.com"},
	} {
		url := startCloud(t, c.variables).url
		settings, err := loadSettings()
		must(t, err)
		endpoint, err := settings.s3Endpoint(c.flag)
		must(t, err)
		wantEqual(t, endpoint.String(), strings.ReplaceAll(c.want, "$URL", url))
	}
}

func TestWrongSettingsAreUsageErrors(t *testing.T) {
	for _, c := range []struct {
		config          Config
		variables, want string
	}{
		{Config{}, "", "no S3 credentials"},
		{Config{}, "AWS_ACCESS_KEY_ID=env", "incomplete"},
		{Config{}, "AWS_PROFILE=absent", `AWS_PROFILE names "absent"`},
		{Config{}, "AWS_DEFAULT_PROFILE=absent", `AWS_DEFAULT_PROFILE names "absent"`},
		{Config{}, envKeys + "AWS_PROFILE=sideways", "addressing_style in profile sideways"},
		{Config{}, "AWS_PROFILE=loop", "needs a source_profile"},
		{Config{}, "AWS_SHARED_CREDENTIALS_FILE=garbled", "garbled is malformed"},
		{Config{}, envKeys + "AWS_CA_BUNDLE=absent", "cannot read the CA bundle"},
		{Config{}, envKeys + "AWS_CA_BUNDLE=token", "no PEM certificate"},
		{Config{}, envKeys + "AWS_ENDPOINT_URL=http://me:hunter2@127.0.0.1:1", "AWS_ENDPOINT_URL must hold no user"},
		{Config{Auth: "magic"}, envKeys, "auto, iam or anonymous"},
		{Config{Endpoint: "127.0.0.1:1"}, envKeys, "--s3-endpoint must be http://"},
		{Config{Endpoint: "http://127.0.0.1:1/logs?key=hunter2"}, envKeys, "no path"},
	} {
		cloud := startCloud(t, c.variables)
		_, err := New(c.config).Stat(t.Context(), bucketURL+"a")
		wantError(t, err, c.want, fault.ErrUsage)
		wantEqual(t, cloud.issued, 0)
	}
}

func TestAFailedSourceIsShownAndNotSkipped(t *testing.T) {
	for variables, want := range map[string]string{
		"AWS_PROFILE=forbidden":              "the role of profile forbidden: not your role",
		"AWS_PROFILE=broken":                 "credential_process of profile broken: its output is not",
		"AWS_PROFILE=sso":                    "the SSO login of profile sso",
		"AWS_WEB_IDENTITY_TOKEN_FILE=absent": "open absent: no such file",
		"AWS_PROFILE=role AWS_ENDPOINT_URL_STS=http://" + s3test.FreeAddress(t): "connection refused",
	} {
		startCloud(t, variables)
		_, err := New(Config{RetryBudget: time.Millisecond}).Stat(t.Context(), bucketURL+"a")
		wantError(t, err, want)
	}
}

func TestTLS(t *testing.T) {
	plain := startCloud(t, envKeys)
	secure := httptest.NewUnstartedServer(plain)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	_, err := New(Config{Endpoint: secure.URL}).Stat(t.Context(), bucketURL+"a")
	wantError(t, err, "AWS_CA_BUNDLE")
	_, err = New(Config{Endpoint: strings.Replace(plain.url, "http", "https", 1)}).Stat(t.Context(), bucketURL+"a")
	wantError(t, err, "with http://", fault.ErrUsage)

	must(t, os.WriteFile("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	t.Setenv("AWS_CA_BUNDLE", "ca.pem")
	wantEqual(t, whoAmI(t, New(Config{Endpoint: secure.URL})), "env us-east-1")
}
