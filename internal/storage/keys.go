package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/mcbatch/mcbatch/internal/fault"
)

// keySource is one way to get credentials. Exactly one is chosen and its failure is shown,
// whereas minio-go's chain would swallow the error and carry on as an anonymous user.
type keySource struct {
	origin string // A noun phrase, for messages.
	fetch  func(*credentials.CredContext) (credentials.Value, error)
}

func (s *settings) chooseKeys(auth string) (keySource, error) {
	switch auth {
	case "anonymous":
		return keySource{"an anonymous user", credentials.NewStaticV4("", "", "").GetWithContext}, nil
	case "iam":
		return s.machineKeys()
	case "", "auto":
	default:
		return keySource{}, fault.Usage("--s3-auth must be auto, iam or anonymous")
	}
	id := env("AWS_ACCESS_KEY_ID")
	secret := env("AWS_SECRET_ACCESS_KEY")
	switch {
	case id != "" || secret != "":
		return staticKeys("the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", id, secret, env("AWS_SESSION_TOKEN"))
	case env("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		return s.machineKeys()
	}
	keys, err := s.profileKeys(s.profileName, nil)
	switch {
	case !errors.Is(err, errNoKeys):
		return keys, err
	case inContainer():
		return s.machineKeys()
	}
	return keySource{}, fault.Usage("no S3 credentials in the environment or in profile %s; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY "+
		"or AWS_PROFILE, or use --s3-auth iam for the instance's role or --s3-auth anonymous for a public bucket", s.profileName)
}

func staticKeys(origin, id, secret, token string) (keySource, error) {
	if id == "" || secret == "" {
		return keySource{}, fault.Usage("%s are incomplete; set both the key ID and the secret", origin)
	}
	return keySource{origin, credentials.NewStaticV4(id, secret, token).GetWithContext}, nil
}

func inContainer() bool {
	return env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "" || env("AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
}

// machineKeys mirrors the order in which credentials.IAM reads the variables.
// With none of them set it calls the instance metadata service.
func (s *settings) machineKeys() (keySource, error) {
	switch {
	case env("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		return s.webIdentityKeys("the web identity in AWS_WEB_IDENTITY_TOKEN_FILE", nil)
	case inContainer():
		return containerKeys(), nil
	}
	instance := &credentials.IAM{Endpoint: env("AWS_EC2_METADATA_SERVICE_ENDPOINT")}
	return keySource{"the instance's role", instance.RetrieveWithCredContext}, nil
}

// containerKeys lets an HTTPS URI name any host, as AWS's SDKs do. minio-go
// accepts only loopback, unless it is given the URI as its endpoint.
func containerKeys() keySource {
	container := new(credentials.IAM)
	uri := env("AWS_CONTAINER_CREDENTIALS_FULL_URI")
	if strings.HasPrefix(uri, "https://") && env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") == "" {
		container.Endpoint = uri
	}
	return keySource{"the container's role", container.RetrieveWithCredContext}
}

func (s *settings) webIdentityKeys(origin string, profile map[string]string) (keySource, error) {
	sts, err := s.stsEndpoint()
	if err != nil {
		return keySource{}, err
	}
	provider := &credentials.IAM{Endpoint: sts.String()}
	provider.EKSIdentity.TokenFile = profile["web_identity_token_file"]
	provider.EKSIdentity.RoleARN = profile["role_arn"]
	provider.EKSIdentity.RoleSessionName = profile["role_session_name"]
	return keySource{origin, provider.RetrieveWithCredContext}, nil
}

var errNoKeys = errors.New("no credentials")

// profileKeys follows source_profile from name; chain holds the profiles that led here.
func (s *settings) profileKeys(name string, chain []string) (keySource, error) {
	profile := s.findProfile(name)
	origin := "profile " + name
	// A profile may be its own source: the second visit takes its keys instead of its role.
	hasRole := profile["role_arn"] != "" && !slices.Contains(chain, name)
	id := profile["aws_access_key_id"]
	secret := profile["aws_secret_access_key"]
	switch {
	case hasRole && profile["web_identity_token_file"] != "":
		return s.webIdentityKeys("the web identity of "+origin, profile)
	case hasRole:
		return s.roleKeys(name, profile, chain)
	case id != "" || secret != "":
		return staticKeys("the keys of "+origin, id, secret, profile["aws_session_token"])
	case profile["sso_session"] != "" || profile["sso_start_url"] != "":
		// minio-go reads the files again, and takes quotes for a part of the name.
		sso := &credentials.FileAWSCredentials{Profile: cmp.Or(spelledName(s.config, "profile", name), name)}
		return keySource{"the SSO login of " + origin, sso.RetrieveWithCredContext}, nil
	case profile["credential_process"] != "":
		return keySource{"the credential_process of " + origin, func(cc *credentials.CredContext) (credentials.Value, error) {
			return runCredentialProcess(cc.Context, profile["credential_process"])
		}}, nil
	}
	return keySource{}, errNoKeys
}

func (s *settings) roleKeys(name string, profile map[string]string, chain []string) (keySource, error) {
	source, err := s.profileKeys(profile["source_profile"], append(chain, name))
	if errors.Is(err, errNoKeys) {
		return keySource{}, fault.Usage("profile %s has a role_arn, so it needs a source_profile that has credentials", name)
	}
	if err != nil {
		return keySource{}, err
	}
	sts, err := s.stsEndpoint()
	if err != nil {
		return keySource{}, err
	}
	return keySource{"the role of profile " + name, func(cc *credentials.CredContext) (credentials.Value, error) {
		keys, err := source.fetch(cc)
		if err != nil {
			return keys, err
		}
		role := credentials.STSAssumeRole{STSEndpoint: sts.String(), Options: credentials.STSAssumeRoleOptions{
			AccessKey:       keys.AccessKeyID,
			SecretKey:       keys.SecretAccessKey,
			SessionToken:    keys.SessionToken,
			Location:        cmp.Or(s.region(), "us-east-1"),
			RoleARN:         profile["role_arn"],
			RoleSessionName: cmp.Or(profile["role_session_name"], "mcbatch"),
			ExternalID:      profile["external_id"],
		}}
		return role.RetrieveWithCredContext(cc)
	}}, nil
}

// runCredentialProcess stands in for minio-go's, which has no time limit and knows no quotes.
func runCredentialProcess(ctx context.Context, command string) (credentials.Value, error) {
	process := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	process.WaitDelay = time.Second
	output, err := process.Output()
	if err != nil {
		return credentials.Value{}, fmt.Errorf("%w; run it yourself to see why", err)
	}
	var keys credentials.Value
	if json.Unmarshal(output, &keys) != nil {
		return keys, errors.New("its output is not the JSON that AWS specifies")
	}
	keys.SignerType = credentials.SignatureV4
	return keys, nil
}
