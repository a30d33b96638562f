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
	s := &settings{config: config, credentials: credentials, profileName: cmp.Or(env("AWS_PROFILE"), "default")}
	if s.profile = s.findProfile(s.profileName); s.profile == nil && s.profileName != "default" {
		return nil, fault.Usage("AWS_PROFILE names %q, which is in neither AWS's config nor its credentials file", s.profileName)
	}
	return s, nil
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
	if absent(err) || errors.Is(err, fs.ErrPermission) && env(variable) == "" && env("AWS_PROFILE") == "" {
		return ini.Empty(), nil
	}
	if err != nil {
		return nil, fault.Usage("cannot read AWS's %s file: %s", name, err.Error())
	}
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, SpaceBeforeInlineComment: true}, text)
	if err != nil {
		// The parser's error quotes the line, which may be a secret.
		return nil, fault.Usage("%s is malformed; each line must be [section] or name = value", path)
	}
	return file, nil
}

// findProfile merges a profile's sections in both files. It returns nil if there are none.
func (s *settings) findProfile(name string) map[string]string {
	var profile map[string]string
	merge := func(file *ini.File, title string) {
		if section, err := file.GetSection(title); err == nil {
			if profile == nil {
				profile = map[string]string{}
			}
			maps.Copy(profile, section.KeysHash())
		}
	}
	if name == "default" {
		merge(s.config, name)
	}
	merge(s.config, "profile "+name)
	merge(s.credentials, name)
	return profile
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
	if text := cmp.Or(s.serviceEndpoint(service), s.profile["endpoint_url"]); text != "" {
		return parseEndpoint("endpoint_url in profile "+s.profileName, text)
	}
	return &url.URL{Scheme: "https", Host: awsHost}, nil
}

// serviceEndpoint looks in the [services] section that the profile names.
func (s *settings) serviceEndpoint(service string) string {
	for _, line := range s.config.Section("services " + s.profile["services"]).Key(service).NestedValues() {
		if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(name) == "endpoint_url" {
			return strings.TrimSpace(value)
		}
	}
	return ""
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
