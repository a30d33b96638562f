package storage

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"gopkg.in/ini.v1"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// settings answers from AWS's variables first and the chosen profile second.
// minio-go reads next to none of them by itself.
type settings struct {
	config, credentials *ini.File
	profileName         string
	profile             map[string]string
}

func loadSettings() (*settings, error) {
	config, err := loadAWSFile("AWS_CONFIG_FILE", "config")
	if err != nil {
		return nil, err
	}
	credentials, err := loadAWSFile("AWS_SHARED_CREDENTIALS_FILE", "credentials")
	if err != nil {
		return nil, err
	}
	s := &settings{config: config, credentials: credentials, profileName: cmp.Or(env(profileVariable()), "default")}
	s.profile = s.findProfile(s.profileName)
	if s.profile == nil && s.profileName != "default" {
		return nil, fault.Usage("%s names %q, which is in neither AWS's config nor its credentials file", profileVariable(), s.profileName)
	}
	return s, nil
}

// profileVariable prefers AWS_PROFILE, as the AWS CLI does.
func profileVariable() string {
	if env("AWS_PROFILE") == "" {
		return "AWS_DEFAULT_PROFILE"
	}
	return "AWS_PROFILE"
}

// env drops the newline that a value made from a file tends to end in.
func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func loadAWSFile(variable, name string) (*ini.File, error) {
	path := env(variable)
	if home, err := os.UserHomeDir(); err == nil && path == "" {
		path = filepath.Join(home, ".aws", name)
	}
	text, err := os.ReadFile(path)
	// A container's user often may not look into the home folder that it was left with.
	if absent(err) || errors.Is(err, fs.ErrPermission) && env(variable) == "" && env(profileVariable()) == "" {
		return ini.Empty(), nil
	}
	if err != nil {
		return nil, fault.Usage("cannot read AWS's %s file: %s", name, err.Error())
	}
	options := ini.LoadOptions{AllowNestedValues: true, SpaceBeforeInlineComment: true, InsensitiveKeys: true, PreserveSurroundedQuote: true}
	file, err := ini.LoadSources(options, text)
	if err != nil {
		// The parser's error quotes the line, which may be a secret.
		return nil, fault.Usage("%s is malformed; each line must be [section] or name = value", path)
	}
	return file, nil
}

// findProfile merges a profile's sections in both files. It returns nil if there are none.
func (s *settings) findProfile(name string) map[string]string {
	var sections []map[string]string
	if name == "default" {
		sections = append(sections, readSection(s.config, name))
	}
	sections = append(sections, s.configSection("profile", name), readSection(s.credentials, name))
	var profile map[string]string
	for _, section := range sections {
		if profile == nil {
			profile = section
		} else {
			maps.Copy(profile, section)
		}
	}
	return profile
}

// configSection reads [kind name] in the config file.
func (s *settings) configSection(kind, name string) map[string]string {
	return readSection(s.config, kind+" "+spelledName(s.config, kind, name))
}

// spelledName finds how the title [kind name] spells the name, which may be in quotes.
func spelledName(file *ini.File, kind, name string) string {
	for _, title := range file.SectionStrings() {
		spelled, isKind := strings.CutPrefix(title, kind+" ")
		if isKind && strings.Trim(spelled, ` "'`) == name {
			return spelled
		}
	}
	return ""
}

// readSection returns nil if there is no such section. A nested setting is named parent.child.
func readSection(file *ini.File, title string) map[string]string {
	section, err := file.GetSection(title)
	if err != nil {
		return nil
	}
	values := map[string]string{}
	for _, key := range section.Keys() {
		values[key.Name()] = key.Value()
		if key.Name() != "credential_process" { // A command's quotes are for the shell.
			values[key.Name()] = strings.Trim(key.Value(), `"'`)
		}
		for _, line := range key.NestedValues() {
			name, value, _ := strings.Cut(line, "=")
			values[key.Name()+"."+strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return values
}

func (s *settings) dualStack() bool {
	setting := cmp.Or(env("AWS_USE_DUALSTACK_ENDPOINT"), s.profile["s3.use_dualstack_endpoint"], s.profile["use_dualstack_endpoint"])
	return strings.EqualFold(setting, "true")
}

// addressing says whether the bucket goes into the host or into the path.
func (s *settings) addressing() (minio.BucketLookupType, error) {
	switch s.profile["s3.addressing_style"] {
	case "", "auto":
		return minio.BucketLookupAuto, nil
	case "virtual":
		return minio.BucketLookupDNS, nil
	case "path":
		return minio.BucketLookupPath, nil
	}
	return 0, fault.Usage("addressing_style in profile %s must be auto, virtual or path", s.profileName)
}

// region is empty when the server must be asked.
func (s *settings) region() string {
	return cmp.Or(env("AWS_REGION"), env("AWS_DEFAULT_REGION"), s.profile["region"])
}

func (s *settings) caBundle() string { return cmp.Or(env("AWS_CA_BUNDLE"), s.profile["ca_bundle"]) }

func (s *settings) s3Endpoint(flag string) (*url.URL, error) {
	if flag != "" {
		return parseEndpoint("--s3-endpoint", flag)
	}
	return s.endpoint("s3", "s3.amazonaws.com")
}

func (s *settings) stsEndpoint() (*url.URL, error) {
	host := "sts." + cmp.Or(s.region(), "us-east-1") + ".amazonaws.com"
	if strings.HasPrefix(s.region(), "cn-") {
		host += ".cn"
	}
	return s.endpoint("sts", host)
}

func (s *settings) endpoint(service, awsHost string) (*url.URL, error) {
	for _, variable := range []string{"AWS_ENDPOINT_URL_" + strings.ToUpper(service), "AWS_ENDPOINT_URL"} {
		if text := env(variable); text != "" {
			return parseEndpoint(variable, text)
		}
	}
	services := s.configSection("services", s.profile["services"])
	if text := cmp.Or(services[service+".endpoint_url"], s.profile["endpoint_url"]); text != "" {
		return parseEndpoint("endpoint_url in profile "+s.profileName, text)
	}
	return &url.URL{Scheme: "https", Host: awsHost}, nil
}

// parseEndpoint never quotes text, which may hold a password.
func parseEndpoint(origin, text string) (*url.URL, error) {
	if strings.Contains(text, "@") {
		return nil, fault.Usage("%s must hold no user or password; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", origin)
	}
	endpoint, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" ||
		endpoint.Hostname() == "" || endpoint.Path+endpoint.RawQuery+endpoint.Fragment != "" {
		return nil, fault.Usage("%s must be http:// or https:// and a host, with no path, such as http://127.0.0.1:9000", origin)
	}
	return endpoint, nil
}
