/* The table of tools: images and snapshots, which sbx-image handles. */
#include "lib/tools.h"

/* clang-format off */
#define NAME(name, help) { name, SBX_STRING, help, .required = true, .audited = true, .max = 512 }
#define ACCOUNT(help) \
	{ "account", SBX_NAME, help, .audited = true, .option = "account", .value = "A" }

const struct sbx_action sbx_image_actions[] = {
	{
		"image", "pull", "Fetch an image from its registry. As a stream, a progress bar comes "
		"as standard error.", "name, imageId",
		SBX_PARAMS(
			NAME("reference", "[REGISTRY/]NAME[:TAG][@DIGEST], as Docker takes it."),
			{ "credentials", SBX_RECORD, "For that registry.", .secret = true,
			  .members = SBX_PARAMS(
				{ "username", SBX_STRING, "The user." },
				{ "password", SBX_STRING, "The user's password." },
				{ "identityToken", SBX_STRING, "Instead: an OAuth refresh token." }) }),
		SBX_CAP_MANAGE, .service = "image", .streams = true,
	},
	{
		"image", "import", "Make an image of the archive that is streamed as standard input.",
		"name, imageId",
		SBX_PARAMS(NAME("name", "What to call it.")),
		SBX_CAP_MANAGE, .service = "image", .streams = true,
	},
	{
		"image", "export", "Stream an image or snapshot as an archive that Docker loads.", NULL,
		SBX_PARAMS(NAME("name", "Its name or id.")),
		SBX_CAP_FILE | SBX_CAP_MANAGE, .service = "image", .streams = true,
	},
	{
		"image", "list", "List the images and snapshots that the caller may use; for the "
		"operator, everyone's.",
		"images: each with name, imageId, kind (image or snapshot), owner, bytes, layers, host "
		"and createdAt; cursor, if there are more",
		SBX_PARAMS({ "cursor", SBX_INTEGER, "Where to go on from, as the last page gave it." }),
		.service = "image", .rescue = true,
	},
	{
		"image", "remove", "Remove an image or snapshot. Its computers keep their files.", NULL,
		SBX_PARAMS(NAME("name", "Its name or id."),
			   ACCOUNT("Whose it is; by default the caller's.")),
		SBX_CAP_MANAGE, .service = "image", .rescue = true,
	},
	{
		"image", "gc", "Delete the layers that no image, snapshot or computer uses.",
		"layers: how many",
		NULL, SBX_CAP_MANAGE, .service = "image", .rescue = true,
	},
	{ 0 },
};
/* clang-format on */
